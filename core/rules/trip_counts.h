#pragma once

#include <map>

#include "core/rules/source_reader.h"
#include "core/trace/capture.h"

namespace graphstep {

/// By run, how often the loop's body was entered, in all its executions together.
///
/// No op marks a trip. Each line of the body votes for the count of its rarest op, so a body that is mostly
/// an inner loop or a branch can be miscounted.
std::map<int, int> trip_counts(const Capture& capture, const ControlStatement& loop);

}  // namespace graphstep
