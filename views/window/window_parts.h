#pragma once

#include <QMainWindow>

#include "views/notice/notice_bar.h"
#include "views/window/pages.h"
#include "views/window/status_bar.h"

namespace graphstep {

/// What the window's commands work on.
struct WindowParts {
    QMainWindow& window;
    Session& session;
    /// The open traces, or a job's ranks.
    TimelineState& trace;
    ProgramRun& run;
    Pages& pages;
    NoticeBar& notice;
    StatusBar& status;
};

}  // namespace graphstep
