#include "app/command/commands.h"
#include "app/command/imports.h"
#include "app/command/window_program.h"
#include "core/base/files.h"
#include "core/base/messages.h"
#include "core/export/html_report.h"
#include "core/export/replaceable.h"

namespace graphstep {

namespace {

/// Its coverage says why torch.compile has made none.
bool export_run_without_captures(const ExportRequest& request) {
    if (!request.more_files.empty() || !is_run_report(request.file)) {
        return false;
    }
    const RunReport report = read_run_report(request.file);
    if (!report.captures.empty() || report.coverage.empty()) {
        return false;
    }
    format_of(ExportView::report, request.output);
    require_replaceable_by_export(request.output);
    write_file(request.output, run_html_report(report));
    return true;
}

}  // namespace

int run(const ExportRequest& request) {
    const ExportView view = request.chosen_view();
    if (view == ExportView::report && export_run_without_captures(request)) {
        return exit_status::success;
    }
    if (needs_window_program(view, format_of(view, request.output))) {
        // Paths go apart, since JSON cannot hold every name that a file can.
        std::vector<std::string> words{
            "--export",     json_text(request), request.file,          request.against,
            request.output, request.preset,     request.save_as_preset};
        words.insert(words.end(), request.more_files.begin(), request.more_files.end());
        become_window(std::move(words), view == ExportView::report ? "a report" : "drawing a picture");
    }
    const ExportJob job = request.prepare(terminal_progress("Reading"));
    print_warnings(job.notes());
    job.write_data(view, request.output);
    request.save_settings(job);
    return exit_status::success;
}

}  // namespace graphstep
