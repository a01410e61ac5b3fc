#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace graphstep {

inline constexpr std::string_view secret_mask = "<masked>";

/// A command with `secret_mask` for what looks like a password, a token or a key: by the name of its option
/// or variable, by its place in a URL, or by how it begins.
std::vector<std::string> with_secrets_masked(std::vector<std::string> command);

}  // namespace graphstep
