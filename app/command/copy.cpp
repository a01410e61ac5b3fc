#include "app/command/commands.h"
#include "app/command/terminal.h"
#include "core/base/error.h"
#include "core/export/job_files.h"
#include "core/log/capture_file.h"

namespace graphstep {

int run(const CopyCommand& command) {
    defer_interrupts();
    const std::string file = resolve_rank(command.file);
    if (const Remote remote = CaptureReader(file).read_summary().capture.options.remote;
        command.with_tensors && !remote.file.empty()) {
        throw InputError("the tensors of {} are on {}; run graphstep copy on {} there", file, remote.host,
                         remote.file);
    }
    copy_capture(file, command.destination, command.with_tensors);
    print_message("saved " + command.destination);
    return exit_status::success;
}

}  // namespace graphstep
