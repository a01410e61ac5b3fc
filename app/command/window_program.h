#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace graphstep {

bool has_display();

/// Replaces this process with the window's. `purpose` completes "... needs the window's program".
[[noreturn]] void become_window(std::vector<std::string> arguments, std::string_view purpose);

}  // namespace graphstep
