#pragma once

#include <QWidget>

#include "views/run/program_run.h"

class QFrame;
class QLabel;
class QPushButton;

namespace graphstep {

class RunConsole;
class RunList;

/// What the window shows of a run: how it stands, its captures and its output.
class RunPage : public QWidget {
    Q_OBJECT

public:
    explicit RunPage(ProgramRun& run);

    RunList& list() { return *list_; }

Q_SIGNALS:
    void again_requested();

private:
    void refresh();

    ProgramRun& run_;
    QFrame* header_;
    QLabel* command_;
    QLabel* state_;
    QLabel* emulated_;
    QPushButton* stop_;
    QPushButton* again_;
    RunList* list_;
    RunConsole* console_;
};

}  // namespace graphstep
