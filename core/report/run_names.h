#pragma once

#include <string>
#include <utility>

#include "core/trace/capture.h"

namespace graphstep {

/// FILE or FILE@RUN. A file whose own name holds an @ is taken whole.
std::pair<std::string, std::string> split_run(const std::string& name);
/// The N of "replay-N", or 0 if `wanted` is something else. Throws `InputError` if that one was not kept.
std::int64_t find_kept_replay(const Capture& capture, const std::string& file, const std::string& wanted);
/// `wanted` is a run's number or name. For a kept replay, or if it is empty, this gives the main run. Throws
/// `InputError` that lists the runs.
int find_run(const Capture& capture, const std::string& file, const std::string& wanted);

}  // namespace graphstep
