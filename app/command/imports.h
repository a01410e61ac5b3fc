#pragma once

#include "core/import/trace_import.h"

// Reading traces from a terminal.
namespace graphstep {

/// Shows nothing for a file that is read at once. The line goes with the last copy of the function.
ImportProgress terminal_progress(const std::string& stage);
/// Without the events' arguments. Prints its warnings.
TimelinePtr import_for_counting(const std::string& file);

}  // namespace graphstep
