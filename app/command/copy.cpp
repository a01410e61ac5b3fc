#include "app/command/commands.h"
#include "app/command/terminal.h"
#include "core/base/error.h"
#include "core/export/job_files.h"
#include "core/log/capture_file.h"
#include "core/report/run_names.h"

namespace graphstep {

int run(const CopyCommand& command) {
    defer_interrupts();
    const auto [file, wanted] = split_run(resolve_rank(command.file));
    const Capture capture = CaptureReader(file).read_summary().capture;
    const std::int64_t replay = find_kept_replay(capture, file, wanted);
    if (!wanted.empty() && (replay == 0 || !command.with_tensors)) {
        throw InputError("@{} cannot be copied{}; name the whole file", wanted,
                         replay == 0 ? " alone" : " without tensors");
    }
    if (const Remote& remote = capture.options.remote; command.with_tensors && !remote.file.empty()) {
        throw InputError("the tensors of {} are on {}; run graphstep copy on {} there", file, remote.host,
                         remote.file);
    }
    copy_capture(file, command.destination, command.with_tensors, replay);
    print_message("saved " + command.destination);
    return exit_status::success;
}

}  // namespace graphstep
