#pragma once

#include "core/engine/distributed/collective_ops.h"
#include "core/engine/live/device_watch.h"

// Collectives as ops of the log, each on the stream that its back end gives it.
namespace graphstep {

/// Logs the call around `launch`. `device` is that of its tensors. With `is_for_nccl`, host tensors stand for
/// ones that NCCL would move through the GPU, as it does for a barrier and for Python objects.
void log_collective(DeviceWatch& watch, const CollectiveCall& call, c10::Device device, bool is_for_nccl,
                    const std::function<void()>& launch);

/// The program has polled a collective, and found it ended.
void note_collective_completed(DeviceWatch& watch);

/// How many collectives this thread has launched on a back end's own stream.
std::int64_t asynchronous_collectives();

}  // namespace graphstep
