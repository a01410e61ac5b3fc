#pragma once

#include "core/trace/capture.h"

// The words for kernels and graph nodes.
namespace graphstep {

/// A name that is not mangled comes back as it is.
std::string demangled(const std::string& symbol);
/// Without namespaces, template arguments and parameters. PyTorch's generic kernels keep the name of what
/// they apply: "vectorized_elementwise_kernel<CUDAFunctor_add>".
std::string short_kernel_name(std::string_view name);

/// A kernel's short name, "memcpy to host", "memset".
std::string node_title(const CudaNode& node);
/// "<<<12×1×1, 128×1×1>>>", or the size of a copy or fill.
std::string launch_text(const CudaNode& node);
/// "<<<12, 128>>>": a kernel's blocks, and the threads of each.
std::string launch_totals_text(const CudaNode& node);
/// "node 12 (memset 4.1 kB) of op 51 (convolution in layer2.0.conv2)". `run` is the one it was captured from.
std::string node_text(const Symbols& symbols, const Run& run, KernelId id, const CudaNode& node);
/// "3 records dropped, 1 unmatched", or nothing.
std::string trace_gaps_text(const GpuTrace& trace);
/// "the model's own graph"
std::string_view execution_text(Execution execution);

}  // namespace graphstep
