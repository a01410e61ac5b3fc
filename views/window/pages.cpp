#include "views/window/pages.h"

#include <QFileInfo>

#include "core/export/rank_report.h"
#include "views/address_map/address_map_page.h"
#include "views/graph/dump_page.h"
#include "views/program/run_page.h"
#include "views/start/start_page.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_panel.h"
#include "views/window/workspace.h"

namespace graphstep {

Pages::Pages(Session& session, TimelineState& trace, ProgramRun& run)
    : session_(session), trace_(trace), run_(run) {
    setObjectName("pages");
    addWidget(start_ = new StartPage);
    addWidget(workspace_ = new Workspace(session));
    addWidget(trace_page_ = new TimelinePanel(trace, TimelinePanel::Room::page));
    addWidget(expanded_timeline_ = new TimelinePanel(workspace_->timeline(), TimelinePanel::Room::page));
    addWidget(dump_ = new DumpPage);
    addWidget(address_map_ = new AddressMapPage);
    addWidget(run_page_ = new RunPage(run));
    connect(&session, &Session::document_changed, this, &Pages::follow_files);
    connect(&dump_->session(), &Session::document_changed, this, &Pages::follow_files);
    connect(address_map_, &AddressMapPage::map_changed, this, &Pages::follow_files);
    connect(&trace, &TimelineState::files_changed, this, &Pages::follow_files);
}

// It shows the workspace's timeline, and so must go first.
Pages::~Pages() {
    delete expanded_timeline_;
}

TimelineState* Pages::timeline() const {
    return session_.document() ? &workspace_->timeline() : trace_.opened_files().empty() ? nullptr : &trace_;
}

void Pages::follow_files() {
    Q_EMIT files_changed();
    set_run_in_front(run_.is_open() && !session_.document() && !dump_->session().document() &&
                     trace_.opened_files().empty() && !address_map_->map());
}

void Pages::set_run_in_front(bool is_in_front) {
    is_run_in_front_ = is_in_front;
    QWidget* page = is_in_front                      ? static_cast<QWidget*>(run_page_)
                    : session_.document()            ? static_cast<QWidget*>(workspace_)
                    : dump_->session().document()    ? static_cast<QWidget*>(dump_)
                    : !trace_.opened_files().empty() ? static_cast<QWidget*>(trace_page_)
                    : address_map_->map()            ? static_cast<QWidget*>(address_map_)
                                                     : start_;
    setCurrentWidget(page);
    if (page == trace_page_ || page == run_page_ || page == address_map_) {
        page->setFocus();
    }
    Q_EMIT front_changed();
}

QString Pages::title() const {
    if (is_run_in_front_) {
        return run_.command_text() + " – graphstep";
    }
    if (trace_.stack() != nullptr) {
        return qt(stack_title(*trace_.stack())) + " – graphstep";
    }
    QStringList names;
    if (address_map_->map()) {
        names.append(qt_line(address_map_->map()->title));
    }
    for (const OpenedFile& opened_file : trace_.opened_files()) {
        names.append(qt_path(opened_file.file.filename()));
    }
    if (const DocumentPtr& shown = session_.document() ? session_.document() : dump_->session().document()) {
        const CheckOptions& options = shown->capture.options;
        names.append(shown->scratch
                         ? QFileInfo(qt_path(options.target)).fileName() + " (not saved)"
                         : qt_path(shown->file.filename()) + (options.made_by == RecordingSource::check
                                                                  ? ""
                                                                  : " (" + qt_line(options.target) + ")"));
    }
    return names.isEmpty() ? "graphstep" : names.join(" over ") + " – graphstep";
}

}  // namespace graphstep
