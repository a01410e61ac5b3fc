#include "app/command/commands.h"
#include "app/command/imports.h"
#include "app/command/window_program.h"
#include "core/base/messages.h"

namespace graphstep {

int run(const ExportRequest& request) {
    const ExportView view = request.chosen_view();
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
