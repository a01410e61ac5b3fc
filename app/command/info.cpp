#include "app/command/commands.h"
#include "app/command/terminal.h"
#include "core/base/error.h"
#include "core/io/capture_file.h"
#include "core/io/gpu_text.h"
#include "core/io/info_report.h"

namespace graphstep {

int run(const InfoCommand& command) {
    const Capture capture = CaptureReader(command.file).read();
    if (command.nodes && !command.json) {
        if (capture.gpu.nodes.empty() && capture.gpu.unrecorded.empty()) {
            throw InputError("{} has no nodes: {}", command.file,
                             capture.on_gpu() ? "no CUDA graph of it was captured" : "it was made on a CPU");
        }
        print_result(nodes_text(capture));
        return exit_status::success;
    }
    const int cap = command.streams.value_or(capture.options.streams);
    print_result(command.json ? json_text(info_json(capture, cap), 2) + "\n" : info_text(capture, cap));
    return exit_status::success;
}

}  // namespace graphstep
