#pragma once

#include <functional>
#include <span>

#include "core/engine/distributed/work.h"

namespace graphstep {

/// For a kernel that stands in for NCCL. It calls `launch` on the stream that NCCL would use: the current one
/// for a blocking collective, and else one of the group's own, which only the work's `wait` joins.
WorkHandle launch_on_nccl_stream(const c10::OperatorHandle& handle, std::span<const c10::IValue> arguments,
                                 const std::function<WorkHandle()>& launch);

}  // namespace graphstep
