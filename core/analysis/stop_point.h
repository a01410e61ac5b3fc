#pragma once

#include <string>
#include <vector>

#include "core/trace/run.h"
#include "core/trace/symbols.h"

namespace graphstep {

struct StopPoint {
    /// How many ops to run.
    OpId position = 0;
    std::vector<Port> outputs;
};

/// `until` is an op's id, a module's path (its first call), or empty for the whole run. A number is an
/// op's id unless it follows "module:". Throws `InputError` if the run has no such place.
StopPoint find_stop_point(const Symbols& symbols, const Run& run, const std::string& until);

}  // namespace graphstep
