#include "views/commands/shortcut_sheet.h"

#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPushButton>
#include <QScreen>
#include <QTreeWidget>

#include "views/commands/fuzzy_match.h"
#include "views/commands/key_bindings.h"
#include "views/keys/view_keys.h"
#include "views/theme/item_views.h"
#include "views/theme/widgets.h"

namespace graphstep {

ShortcutSheet::ShortcutSheet(QWidget* window)
    : QDialog(window),
      search_(line_edit("shortcut_search", {}, "Find a command or a key")),
      list_(new QTreeWidget),
      status_(paragraph("muted")) {
    setWindowTitle("Keyboard Shortcuts");
    setAttribute(Qt::WA_DeleteOnClose);
    search_->setClearButtonEnabled(true);
    status_->setObjectName("shortcut_status");
    list_->setObjectName("shortcuts");
    list_->setColumnCount(2);
    list_->setHeaderHidden(true);
    list_->setRootIsDecorated(false);
    list_->setItemsExpandable(false);
    list_->setUniformRowHeights(true);
    list_->header()->setStretchLastSection(false);
    list_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    list_->header()->setSectionResizeMode(1, QHeaderView::ResizeToContents);
    list_->installEventFilter(this);
    set_empty_hint(list_, "No command or key matches.");
    QVBoxLayout* layout = column(this, 12, 8);
    layout->addWidget(search_);
    layout->addWidget(list_, 1);
    layout->addWidget(status_);
    layout->addLayout(build_buttons());
    resize(QSize(660, 700).boundedTo(screen()->availableSize() * 0.85));

    connect(search_, &QLineEdit::textChanged, this, &ShortcutSheet::list_commands);
    connect(list_, &QTreeWidget::currentItemChanged, this, &ShortcutSheet::follow_choice);
    connect(list_, &QTreeWidget::itemActivated, this, &ShortcutSheet::listen_for_keys);
    list_commands();
}

QLayout* ShortcutSheet::build_buttons() {
    QHBoxLayout* buttons = row(nullptr, 0, 8);
    const auto add = [&](const char* name, const QString& text, std::function<void()> action) {
        auto* button = new QPushButton(text);
        button->setObjectName(name);
        button->setAutoDefault(false);
        connect(button, &QPushButton::clicked, this, std::move(action));
        buttons->addWidget(button);
        return button;
    };
    change_ = add("change_shortcut", "&Change", [this] { listen_for_keys(); });
    remove_ = add("remove_shortcut", "&Remove", [this] { bind({}); });
    add("reset_shortcuts", "Reset &All", [this] {
        reset_key_bindings(*parentWidget());
        list_commands();
    });
    buttons->addStretch();
    add("close_shortcuts", "Close", [this] { reject(); });
    return buttons;
}

void ShortcutSheet::list_commands() {
    list_->clear();
    commands_ = menu_commands(*parentWidget());
    std::erase_if(commands_, std::not_fn(can_rebind));
    std::ranges::move(all_view_commands(*parentWidget()), std::back_inserter(commands_));
    const QString wanted = search_->text().trimmed();
    QFont bold = font();
    bold.setWeight(QFont::DemiBold);
    QTreeWidgetItem* group = nullptr;
    for (int index = 0; index < std::ssize(commands_); ++index) {
        const Command& command = commands_[index];
        if (!fuzzy_score(wanted, command.full_title()) &&
            !command.keys_text().contains(wanted, Qt::CaseInsensitive)) {
            continue;
        }
        const QString menu = command.place.section(" ▸ ", 0, 0);
        if (group == nullptr || group->text(0) != menu) {
            group = new QTreeWidgetItem(list_, {menu});
            group->setFont(0, bold);
        }
        auto* item =
            new QTreeWidgetItem(group, {command.full_title().section(" ▸ ", 1), command.keys_text()});
        item->setData(0, Qt::UserRole, index);
        set_text_color(item, 1, &Colors::accent);
    }
    list_->expandAll();
    if (list_->topLevelItemCount() > 0) {
        list_->setCurrentItem(list_->topLevelItem(0)->child(0));
    }
    follow_choice();
}

const Command* ShortcutSheet::chosen() const {
    const QTreeWidgetItem* item = list_->currentItem();
    const Command* command = item == nullptr || item->parent() == nullptr
                                 ? nullptr
                                 : &commands_[item->data(0, Qt::UserRole).toInt()];
    return command != nullptr && can_rebind(*command) ? command : nullptr;
}

void ShortcutSheet::follow_choice() {
    listening_ = false;
    change_->setEnabled(chosen() != nullptr);
    remove_->setEnabled(chosen() != nullptr && !chosen()->keys.isEmpty());
    tell("The menus' keys can be changed. A view's own keys work while it has the focus.", "muted");
}

void ShortcutSheet::listen_for_keys() {
    if (chosen() != nullptr) {
        list_->setFocus();
        listening_ = true;
        tell("Press the keys for " + chosen()->full_title().remove("…") + ", or Esc to keep them.",
             "heading");
    }
}

void ShortcutSheet::bind(const QKeySequence& keys) {
    if (const QString problem = rebind(*parentWidget(), *chosen()->action, keys); !problem.isEmpty()) {
        return tell(problem + " Press other keys, or Esc.", "error");
    }
    Command& command = commands_[list_->currentItem()->data(0, Qt::UserRole).toInt()];
    command.keys = command.action->shortcuts();
    list_->currentItem()->setText(1, command.keys_text());
    follow_choice();
}

void ShortcutSheet::tell(const QString& text, const char* role) {
    status_->setText(text);
    restyle(status_, "role", role);
}

bool ShortcutSheet::eventFilter(QObject* /*watched*/, QEvent* event) {
    if (listening_ && event->type() == QEvent::FocusOut) {
        follow_choice();
    }
    if (!listening_ || (event->type() != QEvent::KeyPress && event->type() != QEvent::ShortcutOverride)) {
        return false;
    }
    event->accept();
    const auto* press = static_cast<QKeyEvent*>(event);
    static const QList<int> modifiers{Qt::Key_Shift, Qt::Key_Control, Qt::Key_Alt,     Qt::Key_AltGr,
                                      Qt::Key_Meta,  Qt::Key_Super_L, Qt::Key_Super_R, Qt::Key_CapsLock};
    if (event->type() == QEvent::KeyPress && !modifiers.contains(press->key())) {
        press->key() == Qt::Key_Escape ? follow_choice() : bind(plain_keys(*press));
    }
    return true;
}

}  // namespace graphstep
