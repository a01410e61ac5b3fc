#pragma once

#include <QObject>

#include "core/debugger/breakpoint.h"

namespace graphstep {

class Session;

/// Back and Forward. A run of steps to neighbouring ops counts as one place.
class VisitedPlaces : public QObject {
    Q_OBJECT

public:
    explicit VisitedPlaces(Session& session);

    /// `direction` is -1 or 1.
    bool can_go(int direction) const {
        return current_ + direction >= 0 && current_ + direction < std::ssize(places_);
    }
    void go(int direction);

Q_SIGNALS:
    void changed();

private:
    struct Place {
        Cursor cursor;
        int operand = 0;
        bool reached_by_step = false;
    };

    void note_selection();
    void note_operand();

    Session& session_;
    std::vector<Place> places_;
    int current_ = -1;
    bool is_going_ = false;
};

}  // namespace graphstep
