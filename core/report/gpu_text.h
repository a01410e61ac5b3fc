#pragma once

#include "core/report/stream_report.h"

// What the real captures, the graph's nodes and CUPTI showed, for people and for programs.
namespace graphstep {

/// Empty for a capture from a CPU, as are the next two.
std::vector<Fact> gpu_facts(const Capture& capture);
/// `detailed` adds the kernels that take longest.
std::string gpu_text(const Capture& capture, bool detailed);
/// Every node, under the op, module and line that launched it.
std::string nodes_text(const Capture& capture);

/// Null for a capture from a CPU.
Json gpu_json(const Capture& capture, bool with_nodes);
/// `times_ns` is as `node_times` gives them.
Json node_json(const Capture& capture, KernelId id, const std::vector<std::int64_t>& times_ns);

}  // namespace graphstep
