#pragma once

#include "core/engine/replay/plan.h"
#include "core/engine/values/memory.h"

namespace graphstep {

/// Makes the live arguments of one recorded op. `generator` stands in for one that the op was passed, and
/// `stand_in`, unless it is null, for memory that the op does not touch.
torch::jit::Stack build_arguments(const ReplayPlan& plan, const RunState& state, const Op& op,
                                  const std::optional<at::Generator>& generator, const Memory* stand_in);

}  // namespace graphstep
