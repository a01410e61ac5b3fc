#include "core/engine/server/graph_requests.h"

namespace graphstep {

Json list_nodes(Debugger& debugger, const Json& parameters, const ReportProgress& progress) {
    const Replayer& start = debugger.peek({parameters.at("replay"), 0}, progress);
    return {{"nodes", debugger.kernels(parameters.at("streams")).graph_for(start).nodes()}};
}

void launch_nodes(Debugger& debugger, const Json& parameters, const ReportProgress& progress) {
    const Replayer& start = debugger.peek({parameters.at("replay"), 0}, progress);
    KernelStepper& kernels = debugger.kernels(parameters.at("streams"));
    const auto count = static_cast<KernelId>(kernels.graph_for(start).nodes().size());
    kernels.run_to(start, std::clamp<KernelId>(parameters.at("nodes"), 0, count), false);
}

}  // namespace graphstep
