#include "app/command/commands.h"
#include "app/command/terminal.h"
#include "core/analysis/stop_point.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/capture_file.h"
#include "core/io/files.h"
#include "core/io/replaceable.h"
#include "core/io/run_names.h"
#include "core/protocol/fault_search.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

/// A replay's parts, with all that can be refused without waiting for PyTorch to load refused.
struct ReplayJob {
    explicit ReplayJob(const ReplayCommand& command)
        : file(split_run(command.file).first),
          capture(CaptureReader(file).read()),
          destination(command.script.empty() ? command.save : command.script),
          scenario{.inputs = {.files = command.inputs}, .replays = command.replays, .budget_bytes = 0} {
        require_distinct(file, destination);
        if (!command.host) {
            require_tensors_here(capture, file);
        }
        if (!capture.main().has_state && capture.options.remote.file.empty()) {
            throw InputError("{} holds no tensors, so it cannot be replayed{}", file,
                             capture.options.save_tensors ? "" : "; capture again without --no-tensors");
        }
        for (const std::string& input : command.inputs) {
            open_for_reading(input);
            require_distinct(input, destination);
        }
        (command.script.empty() ? require_replaceable_by_tensors
                                : require_replaceable_by_script)(destination);
        if (const std::string wanted = split_run(command.file).second; !wanted.empty()) {
            if (!command.inputs.empty()) {
                throw InputError("@{} and --inputs both choose the inputs; give one of them", wanted);
            }
            scenario.inputs.run = find_run(capture, file, wanted);
        }
        if (command.script.empty()) {
            find_stop_point(capture, command.until);
        } else if (const auto op = parse_integer(command.until);
                   op && *op >= 0 && *op < std::ssize(capture.main().ops)) {
            script_op = static_cast<OpId>(*op);
        } else {
            throw InputError("--script needs --until with the number of one of the capture's {}, from 0",
                             count_text(std::ssize(capture.main().ops), "op"));
        }
    }

    bool has_other_inputs() const {
        return !scenario.inputs.files.empty() ||
               (scenario.inputs.run != no_id && scenario.inputs.run != capture.main_run);
    }

    std::string file;
    Capture capture;
    std::string destination;
    Scenario scenario;
    OpId script_op = no_id;
};

Reply replay(const ReplayCommand& command, const ReplayJob& job, const std::filesystem::path& staged) {
    ProgressLine progress;
    progress(starting_engine(command.host));
    EngineClient engine({.python = command.python, .host = command.host});
    Reply reply = engine.call("open", {{"file", job.file}, {"imports", command.imports}}, std::ref(progress),
                              interrupted);
    if (reply.status == Reply::Status::done) {
        reply = engine.call(job.script_op == no_id ? "replay" : "script",
                            {{"scenario", job.scenario},
                             {"until", command.until},
                             {"streams", command.streams},
                             {"moment", Moment{command.replays - 1, job.script_op}},
                             {"staged", staged},
                             {"name", job.destination}},
                            std::ref(progress), interrupted);
    }
    engine.finish();
    if (lost_the_gpu(reply)) {
        const SuspectLaunch launch{job.file, command.imports, job.scenario,
                                   reply.message.body.value("replay", command.replays - 1), command.streams};
        reply.error += ". " + fault_text(job.capture, find_faulting_node(engine.quiet_options(), launch,
                                                                         std::ref(progress), interrupted));
    }
    return reply;
}

}  // namespace

int run(const ReplayCommand& command) {
    defer_interrupts();
    if (command.save.empty() && command.script.empty()) {
        throw InputError("--save is required, or else --script; see graphstep replay --help");
    }
    const ReplayJob job(command);
    StagedFile staged(job.destination);
    const Reply reply = replay(command, job, staged.path());
    const Json& result = reply.message.body;
    if (interrupted()) {
        return exit_status::interrupted;
    }
    if (lost_the_gpu(reply)) {
        print_message(reply.error);
        return exit_status::model_failed;
    }
    if (reply.status == Reply::Status::refused || reply.status == Reply::Status::disconnected) {
        if (!result.contains("cause") || result.at("cause") == "capture") {
            throw InputError("{}", reply.error);
        }
        print_message(
            (command.replays > 1 ? fmt::format("in replay {}, ", result.at("replay").get<int>() + 1) : "") +
            reply.error);
        print_message("its arguments were " + call_text(job.capture.symbols, job.capture.main(),
                                                        job.capture.main().ops.at(result.at("op"))));
        return result.at("cause") == "raised" ? exit_status::model_failed : exit_status::not_replayable;
    }
    if (reply.status != Reply::Status::done) {
        print_message("the replay crashed: " + reply.error);
        return exit_status::model_failed;
    }
    staged.commit();
    if (job.capture.verdict == Verdict::not_replayable && job.has_other_inputs()) {
        print_message(
            "warning: this capture is not replayable, so on other inputs its results may not be the model's");
    }
    if (result.value("on_virtual_gpu", false)) {
        print_message(fmt::format(
            "there is no GPU, so this was replayed on the virtual GPU, with the CPU's kernels{}",
            job.capture.options.emulated ? "" : "; rounding and random numbers differ from the GPU's"));
    }
    if (const std::string warning = result.value("warning", ""); !warning.empty()) {
        print_message("warning: " + warning);
    }
    if (const std::string note = result.value("note", ""); !note.empty()) {
        print_message(note);
    }
    print_result(printable(
        job.script_op != no_id
            ? fmt::format("Wrote a script for {} in {}.\n",
                          op_text(job.capture.symbols, job.capture.main(), job.script_op), job.destination)
            : fmt::format("Replayed {}{} and saved {} in {}.\n", count_text(result.at("ops"), "op"),
                          command.streams == 1 ? "" : " on " + count_text(result.at("streams"), "stream"),
                          count_text(result.at("tensors"), "tensor"), job.destination)));
    return exit_status::success;
}

}  // namespace graphstep
