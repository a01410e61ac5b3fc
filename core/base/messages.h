#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace graphstep {

/// Writes "graphstep: message" to stderr.
void print_message(std::string_view bytes);
void print_warnings(const std::vector<std::string>& warnings);

}  // namespace graphstep
