#pragma once

#include "views/session/session.h"
#include "views/timeline/timeline_state.h"

namespace graphstep {

/// Has a timeline show the session's capture, and keeps the two selections in step.
class CaptureLink : public QObject {
public:
    CaptureLink(Session& session, TimelineState& state);

private:
    OpenedFile opened_file() const;
    void follow_session();
    void follow_timeline();

    Session& session_;
    TimelineState& state_;
    bool selecting_ = false;
};

}  // namespace graphstep
