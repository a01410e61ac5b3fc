#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace graphstep {

/// How many backward nodes this thread has made. An op's own node is made just before it is recorded.
std::uint64_t autograd_nodes_made();
/// The number of the backward node that is running, if any. Gradient accumulation has the largest number.
std::optional<std::uint64_t> running_autograd_node();
/// "MulBackward0", or empty outside a backward pass.
std::string running_autograd_node_name();

}  // namespace graphstep
