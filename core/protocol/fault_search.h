#pragma once

#include "core/protocol/engine_client.h"
#include "core/protocol/scenario.h"

namespace graphstep {

/// A graph launch that may cause a sticky CUDA error, after which the process cannot use the GPU.
struct SuspectLaunch {
    std::string file;
    std::vector<std::string> imports;
    Scenario scenario;
    int replay = 0;
    /// 0 for as many as the graph can use.
    int streams = 1;
};

struct FaultingNode {
    /// `no_id` if it was not found; `problem` then says why.
    KernelId id = no_id;
    CudaNode node;
    std::string problem;
};

/// The fewest nodes from the start of a graph that fault, if all `count` do.
int shortest_faulting_prefix(int count, const std::function<bool(int nodes)>& faults);

/// Launches ever shorter beginnings of the graph. Each one that faults costs an engine, so it starts as many
/// as it needs, and waits for them.
FaultingNode find_faulting_node(const EngineClient::Options& engines, const SuspectLaunch& launch,
                                const EngineClient::OnProgress& on_progress,
                                const std::function<bool()>& cancelled);

/// "The fault is in node 12 (…) of op 51 (…)." or why that is not known.
std::string fault_text(const Capture& capture, const FaultingNode& found);

}  // namespace graphstep
