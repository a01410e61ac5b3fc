#pragma once

#include <ATen/core/ivalue.h>

#include <span>

#include "core/analysis/op_knowledge.h"

namespace graphstep {

/// As much of a call that is not recorded as the op table asks about.
class SketchedCall {
public:
    SketchedCall(const Operator& called, std::span<const c10::IValue> arguments,
                 const std::function<bool(const at::Tensor&)>& is_on_host);

    OpCall call() const { return {called_, run_, op_}; }
    /// Whether its CUDA version does, in this release of PyTorch.
    bool waits_for_device() const;

private:
    const Operator& called_;
    Run run_;
    Op op_;
};

/// A quick test that spares most calls a sketch.
bool may_wait(const OpFacts& facts, std::span<const c10::IValue> arguments);

}  // namespace graphstep
