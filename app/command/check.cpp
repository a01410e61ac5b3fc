#include <spdlog/fmt/fmt.h>

#include <optional>

#include "app/command/commands.h"
#include "app/command/terminal.h"
#include "core/base/files.h"
#include "core/protocol/check_job.h"
#include "core/report/check_report.h"
#include "core/report/gpu_text.h"
#include "core/report/stream_report.h"

namespace graphstep {
namespace {

std::optional<CaptureSummary> check(const CheckCommand& command, const std::filesystem::path& output) {
    ProgressLine progress;
    progress(starting_engine(command.host));
    EngineClient engine({.python = command.python, .host = command.host});
    std::optional<CaptureSummary> summary =
        run_check(engine, command.options, output, std::ref(progress), interrupted);
    engine.finish();
    return summary;
}

}  // namespace

int run(CheckCommand command) {
    defer_interrupts();
    command.options.folder = std::filesystem::current_path();
    command.options.target = with_default_function(command.options.target);
    CiResults results(command.ci, command.options.target + (command.options.train ? " --train" : ""));
    std::optional<TemporaryFolder> scratch;
    if (command.output.empty()) {
        command.options.save_tensors = false;
        command.options.is_scratch = true;
        scratch.emplace();
    }
    std::error_code unreadable;
    const bool replaces = !scratch && std::filesystem::exists(command.output, unreadable);
    std::optional<CaptureSummary> summary =
        check(command, scratch ? scratch->path() / "capture.gstep" : std::filesystem::path(command.output));
    if (!summary) {
        return exit_status::interrupted;
    }
    Capture& capture = summary->capture;
    results.acceptance().apply(capture);
    if (command.json) {
        Json result = check_json(capture);
        result.update(stream_json(capture, summary->statistics));
        result["gpu"] = gpu_json(capture, false);
        print_result(json_text(result, 2) + "\n");
    } else {
        // Until the model can be captured, its findings are what matters.
        print_result(
            check_text(capture, results.shows_accepted()) + gpu_text(capture, false) +
            (capture.verdict == Verdict::replayable ? stream_text(capture, summary->statistics, false) : ""));
    }
    if (replaces && died_empty(capture)) {
        print_message(command.output + " is as it was, since the engine had saved nothing");
    } else if (!scratch && !command.json) {
        const Remote& remote = capture.options.remote;
        print_message("saved " + command.output +
                      (remote.file.empty()
                           ? ""
                           : fmt::format("; its tensors stay on {}, in {}", remote.host, remote.file)));
    }
    return results.finish(capture.findings, capture.verdict == Verdict::failed, capture.options.folder);
}

}  // namespace graphstep
