#include "core/rules/program/event_rule.h"

#include <spdlog/fmt/fmt.h>

namespace graphstep {

Frame EventContext::place(StackId stack) const {
    const Frame* frame = user_frame(names.symbols, stack);
    return frame != nullptr ? *frame : Frame();
}

std::string EventContext::place_text(StackId stack) const {
    return stack == no_id ? "a place outside Python" : place(stack).short_location();
}

bool EventContext::is_inside(StackId stack, std::string_view function) const {
    for (; stack != no_id; stack = names.symbols.stacks[stack].parent) {
        if (const Frame& frame = names.symbols.frames[names.symbols.stacks[stack].frame];
            frame.library && frame.function == function) {
            return true;
        }
    }
    return false;
}

std::string EventContext::tensor_text(AllocationId id) const {
    const Allocation* const memory = allocation(id);
    if (memory == nullptr || !memory->name.empty()) {
        return memory != nullptr ? memory->name : "a tensor";
    }
    return fmt::format(fmt::runtime(memory->block.stream != no_id ? "the tensor made at {}"
                                                                  : "the pinned tensor used at {}"),
                       place_text(memory->made_at));
}

std::string EventContext::graph_text(GraphId graph) {
    return "the graph captured at " + place_text(graphs[graph].captured_at);
}

std::string EventContext::stream_text(StreamId stream) const {
    if (stream == no_id) {
        return "the host";
    }
    const auto [device, is_default] = names.streams[stream];
    return (is_default ? "the default stream" : fmt::format("stream {}", stream)) +
           (device != 0 ? fmt::format(" of cuda:{}", device) : "");
}

Consequence EventContext::consequence(StackId stack, std::string message) const {
    const Frame frame = place(stack);
    return {std::move(message), frame.file, frame.line};
}

GraphFinding& EventContext::report(Finding finding, StackId stack, GraphId graph) {
    finding.stack = names.symbols.frames_of(stack);
    // A sentence may begin with an article, but a variable's name keeps its case.
    if (finding.message.starts_with("the ") || finding.message.starts_with("a ")) {
        finding.message.front() = finding.message.front() == 't' ? 'T' : 'A';
    }
    finding.replay = graph != no_id ? graphs[graph].replays : 0;
    return findings.emplace_back(std::move(finding), graph == no_id ? "" : graphs[graph].file, false, false,
                                 graph);
}

}  // namespace graphstep
