#include "app/command/commands.h"
#include "app/command/terminal.h"
#include "core/io/capture_file.h"
#include "core/io/info_report.h"

namespace graphstep {

int run(const InfoCommand& command) {
    const Capture capture = CaptureReader(command.file).read();
    const int cap = command.streams.value_or(capture.options.streams);
    print_result(command.json ? json_text(info_json(capture, cap), 2) + "\n" : info_text(capture, cap));
    return exit_status::success;
}

}  // namespace graphstep
