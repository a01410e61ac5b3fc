#pragma once

#include <cstdint>
#include <optional>

namespace graphstep {

/// How many backward nodes this thread has made. An op's own node is made just before it is recorded.
std::uint64_t autograd_nodes_made();
/// The number of the backward node that is running, if any. Gradient accumulation has the largest number.
std::optional<std::uint64_t> running_autograd_node();

}  // namespace graphstep
