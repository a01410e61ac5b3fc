#include "core/engine/record/stack_table.h"

namespace graphstep {

StackId StackTable::add_frame(StackId parent, const Frame& frame) {
    const std::scoped_lock lock(mutex_);
    const auto [known_frame, new_frame] =
        frames_.try_emplace(frame, static_cast<FrameId>(symbols_.frames.size()));
    if (new_frame) {
        symbols_.frames.push_back(frame);
    }
    const auto [known_node, new_node] =
        nodes_.try_emplace({parent, known_frame->second}, static_cast<StackId>(symbols_.stacks.size()));
    if (new_node) {
        symbols_.stacks.push_back({parent, known_frame->second});
    }
    return known_node->second;
}

StackId StackTable::add_stack(const std::vector<Frame>& stack) {
    StackId node = no_id;
    for (const Frame& frame : stack) {
        node = add_frame(node, frame);
    }
    return node;
}

}  // namespace graphstep
