#pragma once

#include <QFrame>

#include "views/timeline/timeline_state.h"

class QLabel;

namespace graphstep {

/// Above a job's ranks: who the straggler is, and what limits that. It is hidden for other timelines.
class StragglerBar : public QFrame {
public:
    explicit StragglerBar(const TimelineState& state);

    /// At the left, and only while the action is enabled.
    void add_button(QAction* action);

private:
    void refresh();

    const TimelineState& state_;
    QLabel* summary_;
    QLabel* limits_;
    QLabel* made_up_;
    QLabel* emulated_;
};

}  // namespace graphstep
