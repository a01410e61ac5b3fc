#include "core/engine/compat/autograd_position.h"

#include <ATen/SequenceNumber.h>
#include <torch/csrc/autograd/function.h>

namespace graphstep {

std::uint64_t autograd_nodes_made() {
    return at::sequence_number::peek();
}

std::optional<std::uint64_t> running_autograd_node() {
    const auto node = torch::autograd::get_current_node();
    return node ? std::optional(node->sequence_nr()) : std::nullopt;
}

std::string running_autograd_node_name() {
    const auto node = torch::autograd::get_current_node();
    return node ? node->name() : "";
}

}  // namespace graphstep
