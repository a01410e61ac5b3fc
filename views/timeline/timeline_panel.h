#pragma once

#include <QWidget>

#include "views/timeline/timeline_state.h"

class QLabel;
class QLineEdit;
class QSplitter;

namespace graphstep {

class TimelineView;

/// A timeline with its search, its switches and its tables.
class TimelinePanel : public QWidget {
public:
    enum class Room {
        dock,  ///< a table appears beside it while a range is selected
        page,  ///< tables lie under it
    };

    TimelinePanel(TimelineState& state, Room room);

    void start_search();

private:
    QLayout* build_bar();
    QWidget* build_tables(Room room);
    void tell_matches();

    TimelineState& state_;
    TimelineView* view_;
    QLineEdit* search_;
    QLabel* match_count_;
};

}  // namespace graphstep
