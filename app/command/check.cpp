#include <spdlog/fmt/fmt.h>

#include <optional>

#include "app/command/commands.h"
#include "app/command/terminal.h"
#include "core/io/check_report.h"
#include "core/io/files.h"
#include "core/io/gpu_text.h"
#include "core/protocol/check_job.h"

namespace graphstep {
namespace {

int status_of(Verdict verdict) {
    switch (verdict) {
        case Verdict::replayable:
            return exit_status::success;
        case Verdict::not_replayable:
            return exit_status::not_replayable;
        case Verdict::not_checked:
            return exit_status::not_checked;
        case Verdict::failed:
            break;
    }
    return exit_status::model_failed;
}

std::optional<Capture> check(const CheckCommand& command, const std::filesystem::path& output) {
    ProgressLine progress;
    progress(starting_engine(command.host));
    EngineClient engine({.python = command.python, .host = command.host});
    std::optional<Capture> capture =
        run_check(engine, command.options, output, std::ref(progress), interrupted);
    engine.finish();
    return capture;
}

}  // namespace

int run(CheckCommand command) {
    defer_interrupts();
    command.options.folder = std::filesystem::current_path();
    std::optional<TemporaryFolder> scratch;
    if (command.output.empty()) {
        command.options.save_tensors = false;
        command.options.is_scratch = true;
        scratch.emplace();
    }
    std::error_code unreadable;
    const bool replaces = !scratch && std::filesystem::exists(command.output, unreadable);
    const std::optional<Capture> capture =
        check(command, scratch ? scratch->path() / "capture.gstep" : std::filesystem::path(command.output));
    if (!capture) {
        return exit_status::interrupted;
    }
    if (command.json) {
        Json result = check_json(*capture);
        result.update(stream_json(*capture, command.options.streams));
        result["gpu"] = gpu_json(*capture, false);
        print_result(json_text(result, 2) + "\n");
    } else {
        // Until the model can be captured, its findings are what matters.
        print_result(check_text(*capture) + gpu_text(*capture, false) +
                     (capture->verdict == Verdict::replayable
                          ? stream_text(*capture, command.options.streams, false)
                          : ""));
    }
    if (replaces && died_empty(*capture)) {
        print_message(command.output + " is as it was, since the engine had saved nothing");
    } else if (!scratch && !command.json) {
        const Remote& remote = capture->options.remote;
        print_message("saved " + command.output +
                      (remote.file.empty()
                           ? ""
                           : fmt::format("; its tensors stay on {}, in {}", remote.host, remote.file)));
    }
    return status_of(capture->verdict);
}

}  // namespace graphstep
