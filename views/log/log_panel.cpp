#include "views/log/log_panel.h"

#include <QClipboard>
#include <QComboBox>
#include <QDateTime>
#include <QGuiApplication>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QScrollBar>

#include "core/base/logging.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr int log_poll_ms = 200;

QString log_line(const LogEntry& entry) {
    const auto ms = std::chrono::duration_cast<std::chrono::milliseconds>(entry.time.time_since_epoch());
    return QDateTime::fromMSecsSinceEpoch(ms.count()).toString("HH:mm:ss.zzz") +
           qt(fmt::format("  {:7}  {}", spdlog::level::to_string_view(entry.level), entry.text));
}

QColor log_color(spdlog::level::level_enum level) {
    return level >= spdlog::level::err    ? colors().error
           : level == spdlog::level::warn ? colors().warning
           : level == spdlog::level::info ? colors().ink
                                          : colors().muted;
}

}  // namespace

LogPanel::LogPanel()
    : level_(new QComboBox), filter_(line_edit("log_filter", {}, "Filter")), text_(new QPlainTextEdit) {
    level_->setObjectName("log_level");
    for (const auto& [title, level] :
         {std::pair("Everything", spdlog::level::trace), std::pair("Events", spdlog::level::info),
          std::pair("Warnings and errors", spdlog::level::warn), std::pair("Errors", spdlog::level::err)}) {
        level_->addItem(title, static_cast<int>(level));
    }
    level_->setCurrentIndex(1);
    filter_->setClearButtonEnabled(true);
    text_->setObjectName("log");
    text_->setReadOnly(true);
    text_->setUndoRedoEnabled(false);
    text_->setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    text_->setFont(code_font());
    text_->setMaximumBlockCount(2 * RecentLog::most_entries);
    text_->setPlaceholderText(
        "Files, engines, jobs and errors are logged here. No message passes this level and filter.");
    auto* copy = new QPushButton("Copy");
    copy->setObjectName("copy_log");
    auto* clear = new QPushButton("Clear");
    clear->setObjectName("clear_log");

    QHBoxLayout* top = row(nullptr, 4, 6);
    top->addWidget(level_);
    top->addWidget(filter_, 1);
    top->addWidget(copy);
    top->addWidget(clear);
    QVBoxLayout* layout = column(this, 0, 0);
    layout->addLayout(top);
    layout->addWidget(text_, 1);

    connect(&poll_, &QTimer::timeout, this, &LogPanel::show_new_entries);
    connect(level_, &QComboBox::currentIndexChanged, this, &LogPanel::show_afresh);
    connect(filter_, &QLineEdit::textChanged, this, &LogPanel::show_afresh);
    connect(copy, &QPushButton::clicked, this,
            [this] { QGuiApplication::clipboard()->setText(text_->toPlainText()); });
    connect(clear, &QPushButton::clicked, this, [this] {
        cleared_up_to_ = shown_up_to_;
        show_afresh();
    });
    on_theme_change(this, [this] { show_afresh(); });
}

void LogPanel::showEvent(QShowEvent* /*event*/) {
    poll_.start(log_poll_ms);
    show_afresh();
}

void LogPanel::hideEvent(QHideEvent* /*event*/) {
    poll_.stop();
}

void LogPanel::show_afresh() {
    text_->clear();
    shown_up_to_ = cleared_up_to_;
    if (isVisible()) {
        show_new_entries();
    }
}

void LogPanel::show_new_entries() {
    const std::vector<LogEntry> entries = recent_log()->entries_after(shown_up_to_);
    if (entries.empty()) {
        return;
    }
    shown_up_to_ = entries.back().number;
    QScrollBar* bar = text_->verticalScrollBar();
    const bool follows = bar->value() == bar->maximum();
    QTextCursor end(text_->document());
    end.movePosition(QTextCursor::End);
    end.beginEditBlock();
    for (const LogEntry& entry : entries) {
        if (entry.level < level_->currentData().toInt()) {
            continue;
        }
        if (const QString line = log_line(entry); line.contains(filter_->text(), Qt::CaseInsensitive)) {
            QTextCharFormat format;
            format.setForeground(log_color(entry.level));
            end.insertText((end.atStart() ? "" : "\n") + line, format);
        }
    }
    end.endEditBlock();
    if (follows) {
        bar->setValue(bar->maximum());
    }
}

}  // namespace graphstep
