#pragma once

#include "core/analysis/rules/inquiry.h"

namespace graphstep {

/// Reports counters and random numbers on the host that can steer the call, although the runs all looked
/// alike. It says nothing if another finding has shown the runs to differ.
void report_steering_values(Inquiry& inquiry);

}  // namespace graphstep
