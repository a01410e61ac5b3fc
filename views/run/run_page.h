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
    /// Shown while the action is enabled.
    void offer_ranks(QAction* action);

Q_SIGNALS:
    void again_requested();

private:
    void refresh();

    ProgramRun& run_;
    QFrame* header_;
    QLabel* command_;
    QLabel* state_;
    QLabel* made_up_;
    QLabel* emulated_;
    QPushButton* ranks_;
    QPushButton* stop_;
    QPushButton* again_;
    RunList* list_;
    RunConsole* console_;
};

}  // namespace graphstep
