#include "app/command/commands.h"
#include "app/command/window_program.h"
#include "core/analysis/capture_timeline.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/capture_file.h"
#include "core/io/chrome_trace.h"
#include "core/io/files.h"

namespace graphstep {

int run(const ExportCommand& command) {
    const std::string extension = lowercase(std::filesystem::path(command.output).extension());
    require_distinct(command.file, command.output);
    if (extension == ".svg") {
        become_window({"--export=" + command.output, "--", command.file}, "drawing a picture");
    }
    if (extension != ".json") {
        throw InputError("cannot tell the format of {}: a timeline is exported to .svg or .json",
                         command.output);
    }
    const Capture capture = CaptureReader(command.file).read();
    const Outline outline = build_outline(capture.symbols, capture.main());
    write_file(command.output, chrome_trace(capture_timeline(capture, capture.main_run, outline)));
    return exit_status::success;
}

}  // namespace graphstep
