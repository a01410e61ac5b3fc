#include "core/protocol/check_job.h"

#include <spdlog/spdlog.h>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/io/capture_file.h"
#include "core/io/files.h"
#include "core/protocol/fault_search.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

void record_death(const std::filesystem::path& file, const CheckOptions& options, const std::string& how) {
    Capture capture{.options = options, .environment = {.graphstep = version()}};
    capture.options.device = options.device == "cuda" ? "cuda" : "cpu";
    try {
        roll_back_capture(file);
        capture = CaptureReader(file).read();
    } catch (const std::runtime_error& error) {
        spdlog::debug("the engine had saved nothing: {}", error.what());
        std::filesystem::resize_file(file, 0);
    }
    capture.verdict = Verdict::failed;
    capture.findings.push_back(
        {.rule = "crash",
         .message = fmt::format("The process ended without warning: {}.", how),
         .fix = "Look for a call to os._exit or a kill signal; signal 9 usually means that memory ran out."});
    CaptureWriter(file).commit(capture);
}

/// The model's own file or module, if it has to register custom ops.
std::vector<std::string> imports_for(const Capture& capture) {
    if (!has_custom_ops(capture.symbols)) {
        return {};
    }
    const std::string source = capture.options.target.substr(0, capture.options.target.rfind(':'));
    const bool is_file = source.ends_with(".py") || source.find('/') != std::string::npos;
    return {is_file ? (std::filesystem::path(capture.options.folder) / source).string() : source};
}

/// `file` holds a capture like this one, with its tensors.
void name_faulting_node(Capture& capture, const std::filesystem::path& file,
                        const EngineClient::Options& engines, const EngineClient::OnProgress& on_progress,
                        const std::function<bool()>& cancelled) {
    const GpuFault& fault = capture.gpu.fault;
    const int replay = fault.run - capture.main_run;
    const SuspectLaunch launch{file,
                               imports_for(capture),
                               {.inputs = {.in_turn = true}, .replays = replay + 1},
                               replay,
                               fault.execution == Execution::many_streams ? capture.options.streams : 1};
    const FaultingNode found = find_faulting_node(engines, launch, on_progress, cancelled);
    Finding& finding = capture.findings.front();
    finding.message += " " + fault_text(capture, found);
    if (found.id != no_id) {
        const Op& op = capture.main().ops.at(found.node.op);
        finding.stack = capture.symbols.frames_of(source_stack(capture.main(), op));
        finding.module = module_path(capture.symbols, capture.main(), op.call);
        finding.run = capture.main_run;
        finding.op = found.node.op;
    }
}

/// The search replays from a file, so a check that saves no tensors is made once more for it.
void locate_fault(Capture& capture, const std::filesystem::path& file, const EngineClient::Options& engines,
                  const EngineClient::OnProgress& on_progress, const std::function<bool()>& cancelled) {
    if (capture.options.save_tensors) {
        name_faulting_node(capture, file, engines, on_progress, cancelled);
        return;
    }
    const TemporaryFolder scratch;
    CheckOptions options = capture.options;
    options.save_tensors = true;
    EngineClient engine(engines);
    const std::optional<Capture> again =
        run_check(engine, options, scratch.path() / "fault.gstep", on_progress, cancelled);
    if (again && again->gpu.fault == capture.gpu.fault &&
        again->main().ops.size() == capture.main().ops.size() &&
        again->findings.front().run == capture.main_run) {
        capture.findings.front() = again->findings.front();
    }
}

/// A bare notice of death is worth less than whatever it would replace.
void publish(const Capture& capture, StagedFile& staged, const std::filesystem::path& output) {
    if (!died_empty(capture) || !std::filesystem::exists(output)) {
        staged.commit();
    }
}

}  // namespace

bool died_empty(const Capture& capture) {
    return capture.runs.empty() && capture.findings.size() == 1 && capture.findings.front().rule == "crash" &&
           capture.findings.front().stack.empty();
}

std::optional<Capture> run_check(EngineClient& engine, const CheckOptions& options,
                                 const std::filesystem::path& output,
                                 const EngineClient::OnProgress& on_progress,
                                 const std::function<bool()>& cancelled) {
    require_replaceable_by_capture(output);
    StagedFile staged(output);
    const Reply reply =
        engine.call("check", {{"options", options}, {"file", staged.path()}}, on_progress, cancelled);
    if (reply.status == Reply::Status::superseded || (cancelled && cancelled())) {
        return std::nullopt;
    }
    // A host has itself seen to an engine that died or lost its GPU.
    if (engine.host()) {
        if (reply.status != Reply::Status::done) {
            throw InputError("{}", reply.error);
        }
        Capture capture = CaptureReader(staged.path()).read();
        publish(capture, staged, output);
        return capture;
    }
    // An engine that loses its GPU still saves the capture, unless that happens where it cannot.
    if (reply.status == Reply::Status::refused && !lost_the_gpu(reply)) {
        throw InputError("{}", reply.error);
    }
    if (reply.status == Reply::Status::died || (lost_the_gpu(reply) && !reply.message.body.at("finished"))) {
        record_death(staged.path(), options, reply.error);
    }
    Capture capture = CaptureReader(staged.path()).read();
    if (capture.gpu.fault.run != no_id && capture.main_run == capture.captured_run() &&
        capture.main().finished) {
        locate_fault(capture, staged.path(), engine.quiet_options(), on_progress, cancelled);
        if (cancelled && cancelled()) {
            return std::nullopt;
        }
        CaptureWriter(staged.path()).commit(capture);
    }
    publish(capture, staged, output);
    return capture;
}

}  // namespace graphstep
