#include "views/session/visited_places.h"

#include <QScopedValueRollback>

#include "views/session/session.h"

namespace graphstep {

VisitedPlaces::VisitedPlaces(Session& session) : session_(session) {
    connect(&session, &Session::document_changed, this, [this] {
        places_.clear();
        current_ = -1;
        Q_EMIT changed();
    });
    connect(&session, &Session::selection_changed, this, &VisitedPlaces::note_selection);
    connect(&session.inspection(), &Inspection::query_changed, this, &VisitedPlaces::note_operand);
}

void VisitedPlaces::note_selection() {
    constexpr std::size_t most_places = 200;
    if (is_going_) {
        return;
    }
    const Outline& outline = session_.document()->outline;
    places_.resize(current_ + 1);
    const bool is_step = !places_.empty() && std::abs(outline[places_.back().cursor.node].end_op -
                                                      outline[session_.node()].end_op) <= 1;
    if (is_step && places_.back().reached_by_step) {
        places_.pop_back();
    } else if (places_.size() == most_places) {
        places_.erase(places_.begin());
    }
    places_.push_back({{session_.playback().replay(), session_.node()}, 0, is_step});
    current_ = static_cast<int>(places_.size()) - 1;
    Q_EMIT changed();
}

void VisitedPlaces::note_operand() {
    if (!is_going_ && current_ >= 0 && places_[current_].cursor.node == session_.node()) {
        places_[current_].operand = session_.inspection().chosen();
    }
}

void VisitedPlaces::go(int direction) {
    if (can_go(direction)) {
        const QScopedValueRollback going(is_going_, true);
        const Place place = places_[current_ += direction];
        session_.navigator().go_to(place.cursor);
        session_.inspection().choose(place.operand);
        Q_EMIT changed();
    }
}

}  // namespace graphstep
