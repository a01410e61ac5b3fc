#include "app/command/commands.h"
#include "app/command/terminal.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/debugger/stop_point.h"
#include "core/export/replaceable.h"
#include "core/log/capture_file.h"
#include "core/protocol/fault_search.h"
#include "core/report/run_names.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

/// Checks the command's arguments, so that bad ones are refused before PyTorch has to load.
struct ReplayJob {
    explicit ReplayJob(const ReplayCommand& command)
        : file(split_run(command.file).first),
          capture(CaptureReader(file).read()),
          destination(command.script.empty() ? command.save : command.script),
          scenario{.inputs = {.files = command.inputs},
                   .replays = command.replays,
                   .budget_bytes = 0,
                   .runs_kernels = command.runs_kernels} {
        if (!command.host) {
            require_tensors_here(capture, file);
        }
        if (!capture.main().has_state && capture.options.remote.file.empty()) {
            throw InputError("{} holds no tensors, so it cannot be replayed{}", file,
                             capture.options.save_tensors ? "" : "; capture again without --no-tensors");
        }
        for (const std::string& input : command.inputs) {
            open_for_reading(input);
        }
        if (!command.against_eager) {
            require_distinct(file, destination);
            std::ranges::for_each(command.inputs,
                                  [&](const std::string& input) { require_distinct(input, destination); });
            (command.script.empty() ? require_replaceable_by_tensors
                                    : require_replaceable_by_script)(destination);
        } else if (capture.symbols.has_kernels()) {
            scenario.reference = ReferenceKind::eager;
            scenario.budget_bytes = default_budget_bytes;
        } else {
            throw InputError("{} has no compiled kernels to compare", file);
        }
        if (const std::string wanted = split_run(command.file).second; !wanted.empty()) {
            if (!command.inputs.empty()) {
                throw InputError("@{} and --inputs both choose the inputs; give one of them", wanted);
            }
            kept_replay = find_kept_replay(capture, file, wanted);
            scenario.inputs = kept_replay > 0 ? InputChoice{.kept_replays = {kept_replay}}
                                              : InputChoice{.run = find_run(capture, file, wanted)};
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
    std::int64_t kept_replay = 0;
};

/// Says why there is no result, and returns the exit status.
int report_failure(const ReplayCommand& command, const ReplayJob& job, Reply::Status status,
                   const std::string& error, const ErrorDetails& details) {
    using enum ErrorDetails::Cause;
    if (details.gpu_fault || status == Reply::Status::died) {
        print_message(details.gpu_fault ? error : "the replay crashed: " + error);
        return exit_status::model_failed;
    }
    if (details.cause == none || details.cause == capture) {
        throw InputError("{}", error);
    }
    print_message((command.replays > 1 ? fmt::format("in replay {}, ", details.replay.value_or(0) + 1) : "") +
                  error);
    print_message("its arguments were " +
                  call_text(job.capture.symbols, job.capture.main(), job.capture.main().ops.at(details.op)));
    return details.cause == raised ? exit_status::model_failed : exit_status::not_replayable;
}

template <typename Request>
Answer<InScenario<Request>> ask_engine(const ReplayCommand& command, const ReplayJob& job,
                                       const Request& request) {
    ProgressLine progress;
    progress(starting_engine(command.host));
    EngineClient engine({.python = command.python, .host = command.host});
    const auto opened =
        engine.call(OpenRequest{job.file, command.imports, job.kept_replay}, std::ref(progress), interrupted);
    auto answer =
        opened.is_done()
            ? engine.call(InScenario<Request>{request, job.scenario}, std::ref(progress), interrupted)
            : Answer<InScenario<Request>>({opened.status, opened.error, {opened.details}});
    engine.finish();
    if (answer.details.gpu_fault) {
        const SuspectLaunch launch{job.file, command.imports, job.scenario,
                                   answer.details.replay.value_or(command.replays - 1), command.streams};
        answer.error += ". " + fault_text(job.capture, find_faulting_node(engine.quiet_options(), launch,
                                                                          std::ref(progress), interrupted));
    }
    return answer;
}

std::string describe(const ReplayCommand& /*command*/, const ReplayJob& job, const WriteResult& /*script*/) {
    return fmt::format("Wrote a script for {} in {}.\n",
                       op_text(job.capture.symbols, job.capture.main(), job.script_op), job.destination);
}

/// Also prints the result's warnings.
std::string describe(const ReplayCommand& command, const ReplayJob& job, const ReplayResult& result) {
    if (result.on_virtual_gpu) {
        print_message(fmt::format(
            "there is no GPU, so this was replayed on the virtual GPU, with the CPU's kernels{}",
            job.capture.options.emulated ? "" : "; rounding and random numbers differ from the GPU's"));
    }
    if (!result.warning.empty()) {
        print_message("warning: " + result.warning);
    }
    if (!result.note.empty()) {
        print_message(result.note);
    }
    return fmt::format("Replayed {}{} and saved {} in {}.\n", count_text(result.ops, "op"),
                       command.streams == 1 ? "" : " on " + count_text(result.streams, "stream"),
                       count_text(result.tensors, "tensor"), job.destination);
}

/// `request` writes `staged`.
int write_with_engine(const ReplayCommand& command, const ReplayJob& job, const auto& request,
                      StagedFile& staged) {
    const auto answer = ask_engine(command, job, request);
    if (interrupted()) {
        return exit_status::interrupted;
    }
    if (!answer.is_done()) {
        return report_failure(command, job, answer.status, answer.error, answer.details);
    }
    staged.commit();
    if (job.capture.verdict == Verdict::not_replayable && job.has_other_inputs()) {
        print_message(
            "warning: this capture is not replayable, so on other inputs its results may not be the model's");
    }
    print_result(printable(describe(command, job, answer.result)));
    return exit_status::success;
}

int compare_with_eager(const ReplayCommand& command, const ReplayJob& job) {
    if (!command.runs_kernels) {
        throw InputError("comparing runs the capture's compiled kernels, which are code. {}",
                         how_to_allow_kernels);
    }
    const auto answer = ask_engine(command, job, FirstMismatchRequest());
    if (interrupted()) {
        return exit_status::interrupted;
    }
    if (!answer.is_done()) {
        return report_failure(command, job, answer.status, answer.error, answer.details);
    }
    const Stop& stop = answer.result;
    std::string text =
        stop.found() ? stop.message
                     : fmt::format("No kernel differs from PyTorch's own ops by more than rounding, on {}.",
                                   inputs_text(job.scenario, job.capture));
    if (!stop.found() && job.kept_replay == 0 && !job.capture.kept_replays.empty()) {
        text += fmt::format(" For the program's real inputs, give {}@replay-{}.", job.file,
                            job.capture.kept_replays.back().number);
    }
    if (stop.untested > 0) {
        text += fmt::format(" {} could not be compared.", count_text(stop.untested, "launch", "launches"));
    }
    print_result(printable(text + "\n"));
    return stop.found()        ? exit_status::different
           : stop.untested > 0 ? exit_status::not_checked
                               : exit_status::success;
}

}  // namespace

int run(const ReplayCommand& command) {
    defer_interrupts();
    if (command.save.empty() && command.script.empty() && !command.against_eager) {
        throw InputError("--save is required, or else --script; see graphstep replay --help");
    }
    const ReplayJob job(command);
    if (command.against_eager) {
        return compare_with_eager(command, job);
    }
    StagedFile staged(job.destination);
    return job.script_op == no_id
               ? write_with_engine(
                     command, job,
                     ReplayRequest{command.until, command.streams, staged.path(), job.destination}, staged)
               : write_with_engine(command, job,
                                   ScriptRequest{{command.replays - 1, job.script_op}, staged.path()},
                                   staged);
}

}  // namespace graphstep
