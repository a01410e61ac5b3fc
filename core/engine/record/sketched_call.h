#pragma once

#include <ATen/core/ivalue.h>

#include <span>

#include "core/analysis/op_knowledge.h"

namespace graphstep {

/// Describes a call that is not being recorded, in just enough detail to look it up in the op table.
class SketchedCall {
public:
    SketchedCall(const Operator& called, std::span<const c10::IValue> arguments,
                 const std::function<bool(const at::Tensor&)>& is_on_host);

    OpCall call() const { return {called_, run_, op_}; }
    /// Whether the op's CUDA version waits for the device, in this release of PyTorch.
    bool waits_for_device() const;

private:
    const Operator& called_;
    Run run_;
    Op op_;
};

/// A quick test. If it is false the op cannot wait, and no `SketchedCall` is needed.
bool may_wait(const OpFacts& facts, std::span<const c10::IValue> arguments);

}  // namespace graphstep
