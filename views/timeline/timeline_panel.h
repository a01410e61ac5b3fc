#pragma once

#include <QWidget>

#include "views/timeline/timeline_state.h"

class QLabel;
class QLineEdit;

namespace graphstep {

class StragglerBar;
class TimelineView;

/// A timeline with its search, its switches and its tables.
class TimelinePanel : public QWidget {
public:
    enum class Room {
        dock,  ///< the lanes alone
        page,  ///< tables lie under it
    };

    TimelinePanel(TimelineState& state, Room room);

    void add_button(QAction* action);
    /// Above a job's ranks, while the action is enabled. Only on a page.
    void add_way_back(QAction* action);
    void start_search();

private:
    QLayout* build_bar();
    QWidget* build_tables();
    void add_keys();
    void tell_matches();

    TimelineState& state_;
    StragglerBar* straggler_ = nullptr;
    TimelineView* view_;
    QLineEdit* search_;
    QLabel* match_count_;
};

}  // namespace graphstep
