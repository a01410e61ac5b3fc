#include "core/rules/event_rule.h"

namespace graphstep {

Frame EventContext::place(StackId stack) const {
    const Frame* frame = user_frame(names.symbols, stack);
    return frame != nullptr ? *frame : Frame();
}

std::string EventContext::place_text(StackId stack) const {
    return stack == no_id ? "a place outside Python" : place(stack).short_location();
}

Consequence EventContext::consequence(StackId stack, std::string message) const {
    const Frame frame = place(stack);
    return {std::move(message), frame.file, frame.line};
}

GraphFinding& EventContext::report(Finding finding, StackId stack, GraphId graph) {
    finding.stack = names.symbols.frames_of(stack);
    return findings.emplace_back(std::move(finding), graph == no_id ? "" : graphs[graph].file);
}

}  // namespace graphstep
