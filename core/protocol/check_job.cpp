#include "core/protocol/check_job.h"

#include <spdlog/spdlog.h>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/installation.h"
#include "core/log/capture_file.h"
#include "core/protocol/fault_search.h"
#include "core/rules/evaluate.h"
#include "core/rules/failures.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

void record_death(const std::filesystem::path& file, const CheckOptions& options, const std::string& how) {
    Capture capture{.options = options, .environment = {.graphstep = version()}};
    capture.options.device = options.device == "cuda" ? "cuda" : "cpu";
    try {
        capture = CaptureReader(file).read();
    } catch (const std::runtime_error& error) {
        spdlog::debug("the engine had saved nothing: {}", error.what());
        std::filesystem::resize_file(file, 0);
    }
    capture.failure = {.kind = Failure::Kind::killed, .message = how};
    evaluate(capture, nullptr);
    write_capture(file, capture);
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
    locate_fault_finding(capture, found.id == no_id ? no_id : found.node.op, fault_text(capture, found));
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
    const std::optional<CaptureSummary> summary =
        run_check(engine, options, scratch.path() / "fault.gstep", on_progress, cancelled);
    if (const Capture* again = summary ? &summary->capture : nullptr;
        again != nullptr && again->gpu.fault == capture.gpu.fault &&
        again->main().ops.size() == capture.main().ops.size() &&
        again->findings.front().run == capture.main_run) {
        capture.findings.front() = again->findings.front();
    }
}

}  // namespace

bool died_empty(const Capture& capture) {
    return capture.runs.empty() && capture.failure && capture.failure->kind == Failure::Kind::killed;
}

std::optional<CaptureSummary> run_check(EngineClient& engine, const CheckOptions& options,
                                        const std::filesystem::path& output,
                                        const EngineClient::OnProgress& on_progress,
                                        const std::function<bool()>& cancelled) {
    require_replaceable_by_capture(output);
    StagedFile staged(output);
    const auto answer = engine.call(CheckRequest{options, staged.path()}, on_progress, cancelled);
    if (answer.status == Reply::Status::superseded || (cancelled && cancelled())) {
        return std::nullopt;
    }
    // A host has itself seen to an engine that died or lost its GPU.
    if (!answer.is_done() &&
        (engine.host() || (answer.status == Reply::Status::refused && !answer.details.gpu_fault))) {
        throw InputError("{}", answer.error);
    }
    // An engine that loses its GPU still saves the capture, unless that happens where it cannot.
    if (!answer.is_done() && !answer.details.finished) {
        record_death(staged.path(), options, answer.error);
    }
    CaptureSummary summary = CaptureReader(staged.path()).read_summary(true);
    if (Capture& capture = summary.capture; !engine.host() && capture.gpu.fault.run != no_id &&
                                            capture.main_run == capture.captured_run() &&
                                            capture.main().finished) {
        locate_fault(capture, staged.path(), engine.quiet_options(), on_progress, cancelled);
        if (cancelled && cancelled()) {
            return std::nullopt;
        }
        write_capture(staged.path(), capture);
    }
    // A capture that only says that the engine died must not replace an existing file.
    if (!died_empty(summary.capture) || !std::filesystem::exists(output)) {
        staged.commit();
    }
    return summary;
}

}  // namespace graphstep
