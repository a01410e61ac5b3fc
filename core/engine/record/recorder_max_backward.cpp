// The backward pass of max(), min() and median() over a whole tensor is, on the CPU alone:
//
//     mask = result.isnan().item() ? input.isnan() : input == result
//     zeros.masked_fill_(mask, grad / mask.sum())
//
// Recorded as it stands, that has two reads that CUDA does not make, and a branch that a replay would freeze.

#include "core/engine/compat/autograd_position.h"
#include "core/engine/record/recorder.h"

namespace graphstep {

bool Recorder::is_read_in_max_backward(const Operator& called) const {
    const ChunkedVector<Op>& ops = recording_.run.ops;
    if (called.name != "aten::_local_scalar_dense" || context_.storages.on_gpu || ops.empty() ||
        ops.back().stack == no_id ||
        context_.symbols.operators[ops.back().operator_id].name != "aten::isnan") {
        return false;
    }
    // A hook runs inside the node too, but has Python frames of its own.
    const Frame& innermost = context_.symbols.frames[context_.symbols.stacks[ops.back().stack].frame];
    const std::string node = running_autograd_node_name();
    return innermost.function == "_engine_run_backward" &&
           (node == "MaxBackward1" || node == "MinBackward1" || node == "MedianBackward0" ||
            node == "NanmedianBackward0");
}

bool Recorder::rewrite_max_backward(const Operator& called, torch::jit::Stack& stack) {
    if (max_backward_step_ == MaxBackwardStep::read && is_read_in_max_backward(called)) {
        max_backward_step_ = MaxBackwardStep::comparison;
        stack.back() = c10::Scalar(false);
        return true;
    }
    if (max_backward_step_ == MaxBackwardStep::comparison && called.name == "aten::eq") {
        max_backward_step_ = MaxBackwardStep::fill;
        // This gives the mask of either branch.
        const at::Tensor result = torch::jit::pop(stack).toTensor();
        const at::Tensor input = stack.back().toTensor();
        stack.back() = input.eq(result).logical_or(input.isnan().logical_and(result.isnan()));
        return true;
    }
    return false;
}

}  // namespace graphstep
