#pragma once

#include <string>
#include <utility>

#include "core/trace/capture.h"

namespace graphstep {

/// FILE or FILE@RUN. A file whose own name holds an @ is taken whole.
std::pair<std::string, std::string> split_run(const std::string& name);
/// `wanted` is a run's number or name, or empty for the main run. Throws `InputError` that lists the runs.
int find_run(const Capture& capture, const std::string& file, const std::string& wanted);

}  // namespace graphstep
