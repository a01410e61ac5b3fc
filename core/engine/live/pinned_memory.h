#pragma once

#include "core/engine/live/device_watch.h"

// What the host does with pinned memory without an op to show it.
namespace graphstep {

/// For `Tensor.tolist` and `Tensor.numpy`. After the second, the program may write the memory at any time.
void note_host_read(DeviceWatch& watch, const at::Tensor& tensor, bool is_numpy);
/// Before an op copies from the range, or is captured doing so. If NumPy has changed those bytes since the
/// last copy, that is logged as a write.
void note_upload(DeviceWatch& watch, const ByteRange& range, GraphId captured_in);
/// The same for each copy that the graph makes.
void note_uploads_of(DeviceWatch& watch, GraphId graph);

}  // namespace graphstep
