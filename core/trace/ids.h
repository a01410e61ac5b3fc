#pragma once

#include <cstdint>

namespace graphstep {

/// Indexes into the tables of `Symbols`, which all runs of a capture share.
using OperatorId = std::int32_t;
using FrameId = std::int32_t;
using StackId = std::int32_t;
using ModuleId = std::int32_t;

/// Indexes into the tables of one `Run`.
using OpId = std::int32_t;
using TensorId = std::int32_t;
using StorageId = std::int32_t;
using CallId = std::int32_t;

inline constexpr std::int32_t no_id = -1;

}  // namespace graphstep
