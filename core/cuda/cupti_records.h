#pragma once

#include <cupti.h>

#include <span>

#include "core/gpu/gpu.h"

namespace graphstep {

/// The kind of external correlation id that graphstep uses. PyTorch's profiler takes the two kinds before it.
inline constexpr CUpti_ExternalCorrelationKind mark_kind = CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2;

/// Adds the records in the filled part of one of CUPTI's buffers. A rest that cannot be read counts as one
/// dropped record.
void decode_buffer(std::span<std::uint8_t> filled, Activity& activity);

}  // namespace graphstep
