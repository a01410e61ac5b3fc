#include "views/commands/command_palette.h"

#include <QCoreApplication>
#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QSettings>
#include <QTreeWidget>

#include "views/commands/fuzzy_match.h"
#include "views/theme/item_views.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr QSize palette_size(640, 400);
constexpr int most_recent_commands = 5;

QStringList recent_commands() {
    return QSettings().value("recent_commands").toStringList();
}

}  // namespace

CommandPalette::CommandPalette(QWidget* window)
    : QFrame(window, Qt::Popup),
      commands_(menu_commands(*window)),
      search_(line_edit("palette_search", {}, "Type a command")),
      list_(new QTreeWidget) {
    for (const QWidget* view = window->focusWidget(); view != nullptr; view = view->parentWidget()) {
        // What takes a direction from its key cannot be run without one.
        std::ranges::copy_if(view_commands(*view), std::back_inserter(commands_), [](const Command& command) {
            return !(command.keys.contains(Qt::Key_Left) ||
                     command.keys.contains(Qt::SHIFT | Qt::Key_Left)) ||
                   command.keys.size() == 1;
        });
    }
    setAttribute(Qt::WA_DeleteOnClose);
    setProperty("tone", "popup");
    search_->installEventFilter(this);
    list_->setObjectName("palette_commands");
    list_->setColumnCount(2);
    list_->setHeaderHidden(true);
    list_->setRootIsDecorated(false);
    list_->setUniformRowHeights(true);
    list_->setTextElideMode(Qt::ElideMiddle);
    list_->setFocusPolicy(Qt::NoFocus);
    list_->header()->setStretchLastSection(false);
    list_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    list_->header()->setSectionResizeMode(1, QHeaderView::ResizeToContents);
    set_empty_hint(list_, "No command matches.");
    QVBoxLayout* layout = column(this, 8, 6);
    layout->addWidget(search_);
    layout->addWidget(list_);

    connect(search_, &QLineEdit::textChanged, this, &CommandPalette::list_matches);
    connect(search_, &QLineEdit::returnPressed, this, [this] { run(list_->currentItem()); });
    connect(list_, &QTreeWidget::itemClicked, this, &CommandPalette::run);
    list_matches();
    resize(palette_size.boundedTo(window->size() * 0.9));
    move(window->mapToGlobal(QPoint((window->width() - width()) / 2, window->height() / 12)));
    show();
    search_->setFocus();
}

void CommandPalette::list_matches() {
    const QStringList recent = recent_commands();
    const bool searching = !search_->text().trimmed().isEmpty();
    // Best first: what can be run, then by score, what was used lately, and the shortest.
    std::vector<std::tuple<bool, int, qsizetype, qsizetype, int>> matches;
    for (int index = 0; index < std::ssize(commands_); ++index) {
        const Command& command = commands_[index];
        if (const std::optional<int> score = fuzzy_score(search_->text(), command.full_title())) {
            matches.emplace_back(
                !command.is_enabled(), -*score - fuzzy_score(search_->text(), command.title).value_or(0),
                -recent.indexOf(command.full_title()), searching ? command.title.size() : 0, index);
        }
    }
    std::ranges::sort(matches);
    list_->clear();
    for (const auto& match : matches) {
        const int index = std::get<4>(match);
        const Command& command = commands_[index];
        const bool checked = command.action != nullptr && command.action->isChecked();
        auto* item =
            new QTreeWidgetItem(list_, {command.full_title() + (checked ? "  ✓" : ""), command.keys_text()});
        item->setData(0, Qt::UserRole, index);
        item->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
        item->setDisabled(!command.is_enabled());
        set_text_color(item, 1, command.is_enabled() ? &Colors::muted : &Colors::faint);
    }
    if (!matches.empty() && !list_->topLevelItem(0)->isDisabled()) {
        list_->setCurrentItem(list_->topLevelItem(0));
    }
}

void CommandPalette::run(const QTreeWidgetItem* item) {
    const Command* command = item == nullptr ? nullptr : &commands_[item->data(0, Qt::UserRole).toInt()];
    if (command == nullptr || !command->is_enabled()) {
        return;
    }
    QStringList recent = recent_commands();
    recent.removeAll(command->full_title());
    recent.append(command->full_title());
    QSettings().setValue("recent_commands",
                         recent.last(std::min<qsizetype>(recent.size(), most_recent_commands)));
    // Commands act on what has the focus, so that must be back first.
    close();
    command->run();
}

bool CommandPalette::eventFilter(QObject* /*watched*/, QEvent* event) {
    if (event->type() != QEvent::KeyPress) {
        return false;
    }
    const int key = static_cast<QKeyEvent*>(event)->key();
    return (key == Qt::Key_Up || key == Qt::Key_Down || key == Qt::Key_PageUp || key == Qt::Key_PageDown) &&
           QCoreApplication::sendEvent(list_, event);
}

}  // namespace graphstep
