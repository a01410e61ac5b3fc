#pragma once

#include "views/table/table_panel.h"
#include "views/timeline/timeline_state.h"

namespace graphstep {

/// The selected slice's facts, or what ran in the selected range, or else in the whole timeline.
class SelectionPanel : public TablePanel {
public:
    explicit SelectionPanel(TimelineState& state);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void refresh();

    TimelineState& state_;
    /// One sum runs at a time, and the newest wish follows it.
    bool summing_ = false;
    bool stale_ = false;
};

}  // namespace graphstep
