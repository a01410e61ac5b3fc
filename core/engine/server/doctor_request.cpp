#include "core/engine/server/doctor_request.h"

#include <ATen/ops/zeros.h>

#include "core/engine/session/recording_session.h"
#include "core/engine/values/device.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/names.h"
#include "core/engine/values/settings.h"
#include "core/gpu/open_graph.h"
#include "core/gpu/streams.h"

namespace graphstep {
namespace {

/// What `action` throws, or an empty text.
std::string objection_to(const std::function<void()>& action) {
    try {
        action();
        return {};
    } catch (const std::exception& error) {
        return error_summary(error);
    }
}

void record_small_call() {
    RecordingSession session({}, {});
    const at::Tensor input = at::zeros({1});
    const std::unique_ptr<Recorder> recorder = session.new_recorder(RunKind::capture, {});
    recorder->record([&] { input.neg(); });
    if (recorder->so_far().run.ops.size() != 1) {
        throw std::runtime_error("graphstep cannot see this PyTorch's ops");
    }
}

void replay_small_graph(Gpu& gpu) {
    const DirectDispatch direct;
    const StreamLease stream(gpu, 1);
    const StreamScope on_stream(gpu, stream.origin());
    const at::Tensor count = at::zeros({1}, at::TensorOptions(gpu_device)).add_(1);
    const std::unique_ptr<CudaGraph> graph = gpu.new_graph();
    OpenGraph capture(gpu, *graph);
    count.add_(1);
    capture.claim_new_nodes(0);
    capture.finish();
    graph->instantiate();
    graph->launch();
    graph->launch();
    if (capture.nodes().size() != 1 || count.item<double>() != 3) {
        throw std::runtime_error("a graph of one addition did not replay as it should");
    }
}

}  // namespace

DoctorResult examine_engine(const Environment& versions) {
    Environment environment = versions;
    std::map<std::string, std::string> problems;
    problems["recorder"] = objection_to(record_small_call);
    problems["gpu"] = objection_to([&] { note_gpu(environment, require_gpu()); });
    if (Gpu* gpu = gpu_in_use()) {
        problems["graphs"] = objection_to([&] { replay_small_graph(*gpu); });
        problems["cupti"] = objection_to([&] { gpu->start_profiler(); });
    }
    if (!why_gpu_is_virtual().empty()) {
        // The small graph has tried the virtual GPU, which says nothing of a real one.
        problems = {{"recorder", problems["recorder"]},
                    {"gpu", why_gpu_is_virtual()},
                    {"virtual_gpu", problems[problems.contains("graphs") ? "graphs" : "gpu"]}};
        environment = versions;
    }
    note_settings(environment);
    return {environment, problems};
}

}  // namespace graphstep
