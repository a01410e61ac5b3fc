#include "views/source/source_panel.h"

#include <QComboBox>
#include <QMouseEvent>
#include <QPlainTextEdit>
#include <QScrollBar>
#include <QTextBlock>
#include <QToolTip>

#include "core/base/text.h"
#include "views/keys/view_keys.h"
#include "views/source/editor.h"
#include "views/source/python_highlighter.h"
#include "views/source/variable_hover.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr int folded_frames = -1;
constexpr int number_width = 5;

/// Dims the line number that begins each line.
class ListingHighlighter : public PythonHighlighter {
public:
    using PythonHighlighter::PythonHighlighter;

protected:
    void highlightBlock(const QString& text) override {
        PythonHighlighter::highlightBlock(text);
        setFormat(0, number_width, colors().faint);
    }
};

}  // namespace

SourcePanel::SourcePanel(Session& session)
    : session_(session), frames_(new QComboBox), code_(new QPlainTextEdit) {
    frames_->setObjectName("source_frames");
    frames_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    code_->setObjectName("source");
    code_->setReadOnly(true);
    code_->setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    code_->setFont(code_font());
    code_->setLineWrapMode(QPlainTextEdit::NoWrap);
    code_->setPlaceholderText(
        "The line that ran the selected op is shown here. The capture holds none for this one.");
    code_->viewport()->installEventFilter(this);
    on_theme_change(this, [this, highlighter = new ListingHighlighter(code_->document())] {
        highlighter->rehighlight();
        mark_lines();
    });
    (new ViewKeys(code_, "Source"))->add({Qt::Key_Return}, "Open the line in your editor", [this] {
        if (const std::optional<Frame> line = cursor_line()) {
            open_editor(*line);
        }
    });
    QHBoxLayout* top = row(nullptr, 4, 0);
    top->addWidget(frames_);
    QVBoxLayout* layout = column(this, 0, 0);
    layout->addLayout(top);
    layout->addWidget(code_);

    connect(&session, &Session::stack_changed, this, [this] { list_frames(false); });
    connect(&session.breakpoints(), &BreakpointList::changed, this, &SourcePanel::mark_lines);
    connect(frames_, &QComboBox::activated, this, [this] {
        if (frames_->currentData() == folded_frames) {
            list_frames(true);
            frames_->showPopup();
        }
        show_frame();
    });
}

void SourcePanel::list_frames(bool with_library) {
    const std::vector<Frame>& stack = session_.stack();
    const Frame* place = user_frame(stack);
    frames_->clear();
    int hidden = 0;
    for (int index = static_cast<int>(stack.size()) - 1; index >= 0; --index) {
        const Frame& frame = stack[index];
        if (frame.library && !with_library && &frame != place) {
            ++hidden;
            continue;
        }
        frames_->addItem(
            qt(frame.short_location() + (frame.function.empty() ? "" : "  in " + frame.function)), index);
        frames_->setItemData(frames_->count() - 1, tooltip(qt(frame.file)), Qt::ToolTipRole);
        if (&frame == place) {
            frames_->setCurrentIndex(frames_->count() - 1);
        }
    }
    if (hidden > 0) {
        frames_->addItem(qt("Show " + count_text(hidden, "library frame") + "…"), folded_frames);
    }
    show_frame();
}

const Frame* SourcePanel::chosen_frame() const {
    return frames_->currentIndex() < 0 || frames_->currentData() == folded_frames ||
                   frames_->currentData().toInt() >= std::ssize(session_.stack())
               ? nullptr
               : &session_.stack()[frames_->currentData().toInt()];
}

void SourcePanel::show_frame() {
    const Frame* frame = chosen_frame();
    session_.set_frame(frame != nullptr ? frames_->currentData().toInt() : no_id);
    QStringList lines;
    if (frame != nullptr && session_.stack_source().sources.contains(frame->file)) {
        const SourceExcerpt& excerpt = session_.stack_source().sources.at(frame->file);
        for (first_line_ = frame->line; excerpt.contains(first_line_ - 1);) {
            --first_line_;
        }
        for (int line = first_line_; excerpt.contains(line); ++line) {
            lines.append(QString::number(line).rightJustified(number_width) + "  " + qt(excerpt.at(line)));
        }
    }
    if (const QString text = lines.join('\n'); text != code_->toPlainText()) {
        code_->setPlainText(text);
    }
    mark_lines();
    if (!lines.isEmpty()) {
        code_->setTextCursor(QTextCursor(code_->document()->findBlockByNumber(frame->line - first_line_)));
        code_->centerCursor();
    }
}

void SourcePanel::mark_lines() {
    const Frame* frame = code_->document()->isEmpty() ? nullptr : chosen_frame();
    QList<QTextEdit::ExtraSelection> marks;
    for (QTextBlock block = code_->document()->begin(); frame != nullptr && block.isValid();
         block = block.next()) {
        const int line = first_line_ + block.blockNumber();
        if (line == frame->line) {
            QTextCharFormat& format = marks.emplace_back(QTextCursor(block)).format;
            format.setBackground(colors().current);
            format.setProperty(QTextFormat::FullWidthSelection, true);
        }
        if (session_.breakpoints().marks(frame->file, line)) {
            QTextEdit::ExtraSelection& number = marks.emplace_back(QTextCursor(block));
            number.cursor.movePosition(QTextCursor::Right, QTextCursor::KeepAnchor, number_width + 1);
            number.format.setBackground(colors().error);
            number.format.setForeground(colors().paper);
        }
    }
    code_->setExtraSelections(marks);
}

std::optional<Frame> SourcePanel::cursor_line() const {
    if (chosen_frame() == nullptr || code_->document()->isEmpty()) {
        return std::nullopt;
    }
    return Frame{chosen_frame()->file, first_line_ + code_->textCursor().blockNumber()};
}

void SourcePanel::toggle_breakpoint(const Frame& line) {
    if (const QString problem =
            session_.breakpoints().toggle(breakpoint_text(session_.document()->symbols(), line));
        !problem.isEmpty()) {
        session_.navigator().set_report({"No breakpoint was set: " + problem + ".", "caution"});
    }
}

void SourcePanel::open_editor(const Frame& line) {
    if (const QString error = open_in_editor(line); !error.isEmpty()) {
        Q_EMIT session_.failed(error);
    }
}

bool SourcePanel::show_variable(const QHelpEvent& hover) {
    const QTextCursor under = code_->cursorForPosition(hover.pos());
    // Past the end of a line, the cursor stays on its last word.
    const bool is_on_text =
        (code_->cursorRect(under).center() - hover.pos()).manhattanLength() < 2 * fontMetrics().height();
    const QString name = is_on_text ? name_at(under.block().text(), under.positionInBlock()) : QString();
    if (name.isEmpty() || !show_variable_tooltip(session_, name, code_, hover.globalPos())) {
        QToolTip::hideText();
    }
    return true;
}

bool SourcePanel::eventFilter(QObject* /*watched*/, QEvent* event) {
    if (event->type() == QEvent::ToolTip && cursor_line()) {
        return show_variable(*static_cast<QHelpEvent*>(event));
    }
    if (event->type() == QEvent::Resize) {
        QMetaObject::invokeMethod(code_, &QPlainTextEdit::centerCursor, Qt::QueuedConnection);
    }
    const bool twice = event->type() == QEvent::MouseButtonDblClick;
    if ((!twice && event->type() != QEvent::MouseButtonPress) || !cursor_line()) {
        return false;
    }
    const QTextCursor clicked = code_->cursorForPosition(static_cast<QMouseEvent*>(event)->pos());
    const int line = first_line_ + clicked.blockNumber();
    if (clicked.positionInBlock() <= number_width &&
        static_cast<QMouseEvent*>(event)->button() == Qt::LeftButton) {
        toggle_breakpoint({chosen_frame()->file, line});
        return true;
    }
    if (!twice) {
        return false;
    }
    open_editor({chosen_frame()->file, line});
    return true;
}

}  // namespace graphstep
