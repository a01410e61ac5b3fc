#include "core/analysis/rules/inquiry.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/trace/describe.h"

namespace graphstep {
namespace {

constexpr std::size_t most_consequences = 6;
constexpr std::size_t longest_series = 8;

bool asks_about_capture(const Run& run) {
    return std::ranges::find(run.events, HostEventKind::capture_query, &HostEvent::kind) != run.events.end();
}

}  // namespace

Inquiry::Inquiry(const Capture& judged, SourceReader* reader)
    : capture(judged),
      symbols(judged.symbols),
      source(reader),
      captured(judged.captured_run()),
      judged_runs{captured} {
    for (int index = 0; index < std::ssize(capture.runs); ++index) {
        if (index > captured && run(index).finished) {
            judged_runs.push_back(index);
            retrace_diffs.push_back(diff_runs({&capture, captured}, {&capture, index}));
        } else if (index < captured && !asks_about_capture(run(index))) {
            warm_up_diffs.push_back(diff_runs({&capture, captured}, {&capture, index}));
        }
    }
}

Spot Inquiry::spot(int index, OpId op) const {
    return {index, op, source_stack(run(index), run(index).ops[op]), run(index).ops[op].call};
}

Spot Inquiry::spot(int index, const HostEvent& event) const {
    const std::vector<Op>& ops = run(index).ops;
    // The op before an event is the better one to show if it made the tensor on the same line.
    const bool follows_its_line = event.position > 0 && user_frame(symbols, ops[event.position - 1].stack) ==
                                                            user_frame(symbols, event.stack);
    return {index, std::min(event.position - (follows_its_line ? 1 : 0), static_cast<OpId>(ops.size()) - 1),
            event.stack, event.call};
}

Frame Inquiry::place(const Spot& where) const {
    const Frame* frame = user_frame(symbols, where.stack);
    return frame != nullptr ? *frame : Frame();
}

Finding& Inquiry::report(const Spot& where, std::string rule, Severity severity, Evidence evidence,
                         std::string message, std::string fix) {
    if (severity == Severity::error) {
        blame_modules(where);
    }
    return findings.emplace_back(
        Finding{std::move(rule), severity, evidence, std::move(message), std::move(fix),
                where.run == no_id ? "" : module_path(symbols, run(where.run), where.call), stack_at(where),
                where.run, where.op});
}

void Inquiry::fold(Finding& cause, const Spot& where, std::string message) {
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

void Inquiry::blame_modules(const Spot& where) {
    for (CallId call = where.call; call != no_id; call = run(where.run).calls[call].parent) {
        blamed_modules.insert(run(where.run).calls[call].module);
    }
}

bool is_installed(const Frame& frame) {
    return frame.library || frame.file.find("/site-packages/") != std::string::npos ||
           frame.file.find("/dist-packages/") != std::string::npos;
}

bool is_optimizer_step(const std::vector<Frame>& stack) {
    return std::ranges::any_of(stack, [](const Frame& frame) {
        return frame.library && frame.file.find("/optim/") != std::string::npos;
    });
}

std::string series_text(const std::vector<std::string>& items) {
    std::string text;
    for (std::size_t index = 0; index < std::min(items.size(), longest_series); ++index) {
        text += fmt::format("{}{}",
                            index == 0                  ? ""
                            : index + 1 == items.size() ? " and "
                                                        : ", ",
                            items[index]);
    }
    return items.size() > longest_series ? fmt::format("{} and {} more", text, items.size() - longest_series)
                                         : text;
}

}  // namespace graphstep
