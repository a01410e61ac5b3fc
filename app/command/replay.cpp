#include "app/command/commands.h"
#include "app/command/terminal.h"
#include "core/analysis/stop_point.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/capture_file.h"
#include "core/io/files.h"

namespace graphstep {
namespace {

Reply replay(const ReplayCommand& command, const std::filesystem::path& staging) {
    ProgressLine progress;
    progress({"Starting PyTorch"});
    EngineClient engine({.python = command.python});
    Reply reply = engine.call("open", {{"file", command.file}, {"imports", command.imports}},
                              std::ref(progress), interrupted);
    if (reply.status == Reply::Status::done) {
        reply =
            engine.call("replay", {{"inputs", command.inputs}, {"until", command.until}, {"save", staging}},
                        std::ref(progress), interrupted);
    }
    engine.finish();
    return reply;
}

/// What can be refused without waiting for PyTorch to load.
Capture read_replayable(const ReplayCommand& command) {
    Capture capture = CaptureReader(command.file).read();
    require_distinct(command.file, command.save);
    if (!capture.main().has_state) {
        throw InputError("{} holds no tensors, so it cannot be replayed{}", command.file,
                         capture.options.save_tensors ? "" : "; capture again without --no-tensors");
    }
    if (!command.inputs.empty()) {
        open_for_reading(command.inputs);
        require_distinct(command.inputs, command.save);
    }
    find_stop_point(capture.symbols, capture.main(), command.until);
    return capture;
}

}  // namespace

int run(const ReplayCommand& command) {
    defer_interrupts();
    const Capture capture = read_replayable(command);
    StagedFile staged(command.save);
    const Reply reply = replay(command, staged.path());
    if (interrupted()) {
        return exit_status::interrupted;
    }
    if (reply.status == Reply::Status::refused) {
        throw InputError("{}", reply.error);
    }
    if (reply.status != Reply::Status::done) {
        print_message("the replay crashed: " + reply.error);
        return exit_status::model_failed;
    }
    const Json& result = reply.message.body;
    if (result.contains("failure")) {
        print_message(result.at("failure").get<std::string>());
        return result.at("raised") ? exit_status::model_failed : exit_status::not_replayable;
    }
    staged.commit();
    if (capture.verdict == Verdict::not_replayable && !command.inputs.empty()) {
        print_message(
            "warning: this capture is not replayable, so on other inputs its results may not be the model's");
    }
    print_result(
        printable(fmt::format("Replayed {} and saved {} in {}.\n", count_text(result.at("ops"), "op"),
                              count_text(result.at("tensors"), "tensor"), command.save)));
    return exit_status::success;
}

}  // namespace graphstep
