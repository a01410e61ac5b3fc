#include "core/engine/gpu/grad_accumulators.h"

#include <c10/core/StreamGuard.h>
#include <torch/csrc/autograd/function.h>

namespace graphstep {
namespace {

/// A node takes its stream from the description of its input, and that from the current stream.
void bind_to(torch::autograd::Node& accumulator, const at::Tensor& leaf, c10::Stream stream) {
    const c10::StreamGuard on_stream(stream);
    accumulator.clear_input_metadata();
    accumulator.add_input_metadata(leaf);
}

}  // namespace

void MovedGradAccumulators::move_to_current_stream(const std::vector<NamedTensor>& tensors) {
    for (const auto& [name, leaf, placement] : tensors) {
        if (!leaf.is_cuda() || !leaf.requires_grad() || !leaf.is_leaf()) {
            continue;
        }
        const auto accumulator = torch::autograd::impl::try_get_grad_accumulator(leaf);
        const c10::Stream current = c10::impl::VirtualGuardImpl(c10::kCUDA).getStream(leaf.device());
        if (const c10::Stream earlier = accumulator ? accumulator->stream().value_or(current) : current;
            earlier != current) {
            bind_to(*accumulator, leaf, current);
            undo_.emplace_back([accumulator, leaf, earlier] { bind_to(*accumulator, leaf, earlier); });
            names_.push_back(name);
        }
    }
}

MovedGradAccumulators::~MovedGradAccumulators() {
    for (const std::function<void()>& undo : undo_) {
        undo();
    }
}

}  // namespace graphstep
