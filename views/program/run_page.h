#pragma once

#include <QWidget>

#include "views/program/run_activity.h"

class QFrame;
class QLabel;
class QPushButton;

namespace graphstep {

class RunConsole;
class RunList;

/// The program view: how a run stands, its graphs and findings, its timeline, its graphs' outputs, and what
/// it prints.
class RunPage : public QWidget {
    Q_OBJECT

public:
    explicit RunPage(ProgramRun& run);

    ~RunPage() override;

    RunList& list() { return *list_; }
    /// Each is shown while its action is enabled.
    void offer_ranks(QAction* action);
    void offer_keeping(QAction* action);
    void offer_memory(QAction* action);
    /// Of the process that made the chosen capture.
    std::filesystem::path chosen_log() const;

Q_SIGNALS:
    void again_requested();

private:
    QWidget* build_activity();
    void refresh();

    ProgramRun& run_;
    RunActivity activity_{run_};
    QFrame* header_;
    QLabel* command_;
    QLabel* state_;
    QLabel* made_up_;
    QLabel* emulated_;
    QPushButton* ranks_;
    QPushButton* memory_;
    QPushButton* keep_;
    QPushButton* stop_;
    QPushButton* again_;
    RunList* list_;
    RunConsole* console_;
};

}  // namespace graphstep
