#pragma once

#include <QWidget>

#include "views/timeline/timeline_state.h"

class QComboBox;
class QPushButton;

namespace graphstep {

/// Chooses the two ranks of a job that a diff compares. It is hidden for other timelines.
class RankPairChooser : public QWidget {
public:
    explicit RankPairChooser(TimelineState& state);

private:
    void refresh();

    TimelineState& state_;
    std::array<QComboBox*, 2> sides_;
    QPushButton* open_;
};

}  // namespace graphstep
