#pragma once

#include <string>

namespace graphstep {

/// Sends spdlog's output to stderr, since stdout carries results. $GRAPHSTEP_LOG sets the level.
void start_logging(const std::string& process_name);

}  // namespace graphstep
