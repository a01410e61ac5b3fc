#pragma once

#include <QWidget>

#include "views/run/program_run.h"

class QLineEdit;

namespace graphstep {

/// The program's output, and a line to type its input into.
class RunConsole : public QWidget {
public:
    explicit RunConsole(ProgramRun& run);

private:
    void submit();
    void recall(int direction);

    ProgramRun& run_;
    QLineEdit* input_;
    QStringList history_;
    qsizetype recalled_ = 0;
};

}  // namespace graphstep
