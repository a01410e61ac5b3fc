#pragma once

#include "core/engine/replay/plan.h"
#include "core/engine/values/memory.h"

namespace graphstep {

/// Makes the live arguments of one recorded op. `generator` stands in for one that the op was passed, and
/// `stand_in`, unless it is null, for memory that the op does not touch.
torch::jit::Stack build_arguments(const ReplayPlan& plan, const RunState& state, const Op& op,
                                  const std::optional<at::Generator>& generator, const Memory* stand_in);

/// Memory-efficient attention returns its seed on the device in a capture and on the host outside, and its
/// backward pass takes the seed to be wherever it would have put it. For an op that is about to run outside a
/// capture, this brings such arguments to the host.
void move_seeds_to_host(const ReplayPlan& plan, const Op& op, torch::jit::Stack& arguments);

}  // namespace graphstep
