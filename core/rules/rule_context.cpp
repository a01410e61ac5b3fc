#include "core/rules/rule_context.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/rules/registry.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

constexpr std::size_t most_consequences = 6;

bool asks_about_capture(const Run& run) {
    return std::ranges::find(run.events, HostEventKind::capture_query, &HostEvent::kind) != run.events.end();
}

}  // namespace

RuleContext::RuleContext(const Capture& judged, SourceReader* reader)
    : capture(judged),
      symbols(judged.symbols),
      source(reader),
      captured(judged.captured_run()),
      compared_runs{captured} {
    for (int index = 0; index < std::ssize(capture.runs); ++index) {
        if (index > captured && run(index).finished) {
            compared_runs.push_back(index);
            retrace_diffs.push_back(diff_runs({&capture, captured}, {&capture, index}));
        } else if (index < captured && !asks_about_capture(run(index))) {
            warm_up_diffs.push_back(diff_runs({&capture, captured}, {&capture, index}));
        }
    }
}

EventLocation RuleContext::location(int index, OpId op) const {
    return {index, op, source_stack(run(index), run(index).ops[op]), run(index).ops[op].call};
}

EventLocation RuleContext::location(int index, const HostEvent& event) const {
    const ChunkedVector<Op>& ops = run(index).ops;
    // The op before an event is the better one to show if it made the tensor on the same line.
    const bool follows_its_line = event.position > 0 && user_frame(symbols, ops[event.position - 1].stack) ==
                                                            user_frame(symbols, event.stack);
    return {index, std::min(event.position - (follows_its_line ? 1 : 0), static_cast<OpId>(ops.size()) - 1),
            event.stack, event.call};
}

Frame RuleContext::place(const EventLocation& where) const {
    const Frame* frame = user_frame(symbols, where.stack);
    return frame != nullptr ? *frame : Frame();
}

Finding& RuleContext::report(const EventLocation& where, std::string_view rule, Severity severity,
                             Evidence evidence, std::string message, std::string fix) {
    if (severity == Severity::error) {
        blame_modules(where);
    }
    return findings.emplace_back(
        Finding{std::string(rule_with_id(rule).id), severity, evidence, std::move(message), std::move(fix),
                where.run == no_id ? "" : module_path(symbols, run(where.run), where.call), stack_at(where),
                where.run, where.op});
}

void RuleContext::fold(Finding& cause, const EventLocation& where, std::string message) {
    const Frame frame = place(where);
    const auto same_line = [&](const Consequence& known) {
        return known.line == frame.line && known.file == frame.file;
    };
    const Frame* own = user_frame(cause.stack);
    const bool at_cause = own != nullptr && own->line == frame.line && own->file == frame.file;
    if (!at_cause && cause.consequences.size() < most_consequences &&
        std::ranges::none_of(cause.consequences, same_line)) {
        cause.consequences.push_back({std::move(message), frame.file, frame.line});
    }
}

void RuleContext::blame_modules(const EventLocation& where) {
    for (CallId call = where.call; call != no_id; call = run(where.run).calls[call].parent) {
        blamed_modules.insert(run(where.run).calls[call].module);
    }
}

std::string_view inputs_option(RecordingSource made_by) {
    return made_by == RecordingSource::check                                           ? "--inputs"
           : made_by == RecordingSource::prepare || made_by == RecordingSource::python ? "inputs="
                                                                                       : "the program inputs";
}

bool is_optimizer_step(const std::vector<Frame>& stack) {
    return std::ranges::any_of(stack, [](const Frame& frame) {
        return frame.library && frame.file.find("/optim/") != std::string::npos;
    });
}

}  // namespace graphstep
