#include "views/output/output_view.h"

#include <QScrollBar>

#include "views/theme/theme.h"

namespace graphstep {

OutputView::OutputView(const char* name, const QString& placeholder) {
    // Text is laid out in batches, so that a flood of it leaves the window usable.
    constexpr int pause_ms = 50;
    setObjectName(name);
    setPlaceholderText(placeholder);
    setReadOnly(true);
    setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    setTabChangesFocus(true);
    setFont(code_font());
    setMaximumBlockCount(TerminalText::most_lines);
    pause_.setSingleShot(true);
    pause_.setInterval(pause_ms);
    connect(&pause_, &QTimer::timeout, this, &OutputView::show_new_text);
}

void OutputView::append_text(const QString& text) {
    text_.write(text);
    if (!pause_.isActive()) {
        pause_.start();
    }
}

void OutputView::clear_text() {
    text_ = {};
    clear();
}

void OutputView::show_new_text() {
    QScrollBar* bar = verticalScrollBar();
    const bool follows = bar->value() == bar->maximum();
    QTextCursor open_line(document());
    open_line.movePosition(QTextCursor::End);
    open_line.movePosition(QTextCursor::StartOfBlock, QTextCursor::KeepAnchor);
    open_line.insertText((text_.take_lines() << text_.open_line()).join('\n'));
    if (follows) {
        bar->setValue(bar->maximum());
    }
}

}  // namespace graphstep
