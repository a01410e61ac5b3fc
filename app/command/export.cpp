#include "app/command/commands.h"
#include "app/command/window_program.h"
#include "core/analysis/capture_timeline.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/capture_file.h"
#include "core/io/chrome_trace.h"
#include "core/io/files.h"
#include "core/io/graph_text.h"

namespace graphstep {

int run(const ExportCommand& command) {
    const std::string extension = lowercase(std::filesystem::path(command.output).extension());
    const bool is_graph = command.view == "graph";
    require_distinct(command.file, command.output);
    if (extension == ".svg" || (is_graph && (extension == ".pdf" || extension == ".png"))) {
        become_window(
            {"--export=" + command.output, "--view=" + command.view,
             fmt::format("--streams={}", command.streams.value_or(-1)),
             fmt::format("--depth={}", command.depth), "--color=" + command.color, "--", command.file},
            "drawing a picture");
    }
    if (extension != ".json" && !(is_graph && (extension == ".dot" || extension == ".gv"))) {
        throw InputError("cannot tell the format of {}: {}", command.output,
                         is_graph ? "a graph is exported to .svg, .pdf, .png, .dot or .json"
                                  : "a timeline is exported to .svg or .json");
    }
    const Capture capture = CaptureReader(command.file).read();
    const StreamAnalysis analysis(capture, command.streams.value_or(capture.options.streams));
    if (is_graph) {
        write_file(command.output,
                   extension == ".json" ? graph_json(capture, analysis) : graph_dot(capture, analysis));
    } else {
        write_file(command.output, chrome_trace(capture_timeline(capture, build_outline(capture), analysis)));
    }
    return exit_status::success;
}

}  // namespace graphstep
