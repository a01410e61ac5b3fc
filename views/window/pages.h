#pragma once

#include <QStackedWidget>

#include "views/run/program_run.h"
#include "views/session/session.h"
#include "views/timeline/timeline_state.h"

namespace graphstep {

class AddressMapPage;
class DumpPage;
class RunPage;
class StartPage;
class TimelinePanel;
class Workspace;

/// The middle of the window: a page for each kind of file, with the one for the open file in front.
class Pages : public QStackedWidget {
    Q_OBJECT
public:
    Pages(Session& session, TimelineState& trace, ProgramRun& run);
    ~Pages() override;

    StartPage& start() const { return *start_; }
    Workspace& workspace() const { return *workspace_; }
    TimelinePanel& trace_page() const { return *trace_page_; }
    /// A capture's timeline, when it has the whole window.
    TimelinePanel& expanded_timeline() const { return *expanded_timeline_; }
    DumpPage& dump() const { return *dump_; }
    AddressMapPage& address_map() const { return *address_map_; }
    RunPage& run_page() const { return *run_page_; }
    /// That of the open capture or trace, or null.
    TimelineState* timeline() const;

    /// A file may stay open behind the run's page.
    bool is_run_in_front() const { return is_run_in_front_; }
    void set_run_in_front(bool is_in_front);
    bool shows_capture() const { return session_.document() && !is_run_in_front_; }
    QString title() const;

Q_SIGNALS:
    /// A file has been opened or closed, before its page comes up.
    void files_changed();
    void front_changed();

private:
    void follow_files();

    Session& session_;
    TimelineState& trace_;
    ProgramRun& run_;
    bool is_run_in_front_ = false;
    StartPage* start_;
    Workspace* workspace_;
    TimelinePanel* trace_page_;
    TimelinePanel* expanded_timeline_;
    DumpPage* dump_;
    AddressMapPage* address_map_;
    RunPage* run_page_;
};

}  // namespace graphstep
