#pragma once

#include <string>
#include <vector>

#include "core/trace/capture.h"

namespace graphstep {

struct StopPoint {
    /// How many ops to run.
    OpId position = 0;
    std::vector<Port> outputs;
    /// As in `TensorQuery`.
    int kernel = no_id;
};

/// `until` is an op's id, a module's path (its first call), "node:" and the id of a CUDA graph's node, or
/// empty for the whole run. A number is an op's id unless it follows "module:". Throws `InputError` if the
/// main run has no such place.
StopPoint find_stop_point(const Capture& capture, const std::string& until);

}  // namespace graphstep
