#pragma once

#include <QPlainTextEdit>
#include <QTimer>

#include "views/output/terminal_text.h"

namespace graphstep {

/// The last lines that a process printed. It follows the end unless it has been scrolled away from there.
class OutputView : public QPlainTextEdit {
public:
    OutputView(const char* name, const QString& placeholder);

    void append_text(const QString& text);
    void clear_text();

private:
    void show_new_text();

    TerminalText text_;
    QTimer pause_;
};

}  // namespace graphstep
