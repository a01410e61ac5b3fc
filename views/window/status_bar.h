#pragma once

#include <QStatusBar>

#include "views/session/session.h"

class QLabel;
class QProgressBar;
class QPushButton;

namespace graphstep {

/// Shows what is under way, and the state of the engine and of a running program.
class StatusBar : public QStatusBar {
public:
    explicit StatusBar(Session& session);

    /// An empty stage means that nothing is under way, and a negative fraction that it is unknown.
    void show_progress(const QString& stage, double fraction);
    /// Hidden unless a file is being opened.
    QPushButton& cancel_button() const { return *cancel_; }
    QLabel& run_status() const { return *run_status_; }

private:
    void show_engine(const ReplayEngine& engine);

    QProgressBar* progress_;
    QPushButton* cancel_;
    QLabel* run_status_;
    QLabel* memory_status_;
    QLabel* engine_status_;
};

}  // namespace graphstep
