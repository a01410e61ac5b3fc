#include "views/start/start_page.h"

#include <QDir>
#include <QKeyEvent>
#include <QListWidget>
#include <QPainter>
#include <QPushButton>
#include <QRegularExpression>
#include <QStyledItemDelegate>

#include "core/base/installation.h"
#include "views/focus/panel_cycle.h"
#include "views/keys/command_list.h"
#include "views/session/settings.h"
#include "views/theme/elided.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr int detail_role = Qt::UserRole;
constexpr int path_role = Qt::UserRole + 1;
constexpr int has_inputs_role = Qt::UserRole + 2;

class CardDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& /*index*/) const override {
        return {200, 2 * option.fontMetrics.height() + 30};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option,
               const QModelIndex& index) const override {
        const bool enabled = option.state.testFlag(QStyle::State_Enabled);
        const bool lit =
            enabled && option.state.testAnyFlags(QStyle::State_MouseOver | QStyle::State_HasFocus);
        const QRectF card = QRectF(option.rect).adjusted(0.5, 0.5, -0.5, -7.5);
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setPen(lit ? colors().accent : colors().rule);
        painter->setBrush(enabled ? colors().paper : colors().chrome);
        painter->drawRoundedRect(card, 6, 6);
        const QRectF text = card.adjusted(14, 9, -14, -9);
        painter->setPen(colors().muted);
        painter->drawText(text, Qt::AlignBottom,
                          elided(option.fontMetrics, index.data(detail_role).toString(), Qt::ElideMiddle,
                                 static_cast<int>(text.width())));
        QFont bold = option.font;
        bold.setWeight(QFont::DemiBold);
        painter->setFont(bold);
        painter->setPen(enabled ? colors().ink : colors().muted);
        painter->drawText(
            text, Qt::AlignTop,
            elided(QFontMetricsF(bold), index.data().toString(), Qt::ElideMiddle, text.width()));
        painter->restore();
    }
};

/// Chooses on a single click or on Enter, whatever the desktop's habit is.
class CardList : public QListWidget {
public:
    explicit CardList(const char* name) {
        setObjectName(name);
        setProperty("role", "cards");
        setItemDelegate(new CardDelegate(this));
        setMouseTracking(true);
        setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    }

protected:
    void keyPressEvent(QKeyEvent* event) override {
        if ((event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) && currentItem() != nullptr) {
            Q_EMIT itemClicked(currentItem());
        } else {
            QListWidget::keyPressEvent(event);
        }
    }
};

}  // namespace

StartPage::StartPage() : tip_(paragraph("muted")) {
    recent_ = new CardList("recent_files");
    connect(recent_, &QListWidget::itemClicked, this, [this](const QListWidgetItem* item) {
        if (item->flags().testFlag(Qt::ItemIsEnabled)) {
            Q_EMIT recent_chosen(Recent(entries_.at(recent_->row(item))));
        }
    });
    QHBoxLayout* lists = row(nullptr, 0, 28);
    for (const auto& [title, list, share] :
         {std::tuple("Try a sample", build_samples(), 3), std::tuple("Recent", recent_, 2)}) {
        QVBoxLayout* part = column(nullptr, 0, 10);
        part->addWidget(plain_label(title, "heading"));
        part->addWidget(list);
        mark_as_panel(list);
        lists->addLayout(part, share);
    }

    auto* content = new QWidget;
    content->setMaximumSize(1000, 600);
    QVBoxLayout* layout = column(content, 24, 32);
    layout->addLayout(build_header());
    layout->addLayout(lists, 1);
    layout->addWidget(tip_);
    row(this, 0, 0)->addWidget(content);
}

QLayout* StartPage::build_header() {
    QLabel* title = plain_label("graphstep");
    QFont large = title->font();
    large.setPointSizeF(large.pointSizeF() * 2.2);
    title->setFont(large);
    QVBoxLayout* words = column(nullptr, 0, 2);
    words->addWidget(title);
    QLabel* purpose = paragraph("muted");
    purpose->setText("See why a PyTorch model cannot be captured, and step through its replay.");
    words->addWidget(purpose);

    QPushButton* capture = push_button("Capture a Model…", "primary");
    QPushButton* launch = push_button("Run a Program…", "secondary");
    QPushButton* open = push_button("Open…", "secondary");
    connect(capture, &QPushButton::clicked, this, &StartPage::capture_requested);
    connect(launch, &QPushButton::clicked, this, &StartPage::launch_requested);
    connect(open, &QPushButton::clicked, this, &StartPage::open_requested);
    QHBoxLayout* header = row(nullptr, 0, 12);
    header->addWidget(new IconLabel(64, icon("graphstep")));
    header->addLayout(words, 1);
    header->addWidget(capture);
    header->addWidget(launch);
    header->addWidget(open);
    return header;
}

// A sample describes itself in the first line of its docstring: "Title: what it shows."
QListWidget* StartPage::build_samples() {
    static const QRegularExpression first_line(R"re(\A"""([^:\n]+): ([^\n"]+))re");
    auto* list = new CardList("samples");
    for (const QFileInfo& entry :
         QDir(qt_path(sample_models_folder())).entryInfoList({"*.py"}, QDir::Files, QDir::Name)) {
        QFile file(entry.filePath());
        const QString source = file.open(QIODevice::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
        if (const QRegularExpressionMatch match = first_line.match(source); match.hasMatch()) {
            auto* item = new QListWidgetItem(match.captured(1), list);
            item->setData(detail_role, match.captured(2).left(1).toUpper() + match.captured(2).mid(1));
            item->setData(path_role, entry.fileName());
            item->setData(has_inputs_role, source.contains("\ndef inputs("));
        }
    }
    connect(list, &QListWidget::itemClicked, this, [this](const QListWidgetItem* item) {
        const std::string file = native_path(item->data(path_role).toString());
        Q_EMIT sample_chosen({.target = file + ":make",
                              .inputs = item->data(has_inputs_role).toBool() ? file + ":inputs" : "",
                              .folder = sample_models_folder()});
    });
    return list;
}

void StartPage::showEvent(QShowEvent* /*event*/) {
    tip_->setText(with_commands_named("Any command can be found by name in {palette}.", *window()));
    recent_->clear();
    entries_ = recent_entries();
    for (const Recent& entry : entries_) {
        (new QListWidgetItem(title_of(entry), recent_))->setData(detail_role, detail_of(entry));
    }
    if (recent_->count() == 0) {
        auto* item = new QListWidgetItem("None yet", recent_);
        item->setData(detail_role, "Drop a capture, a trace or a .py file here.");
        item->setFlags(Qt::NoItemFlags);
    }
}

}  // namespace graphstep
