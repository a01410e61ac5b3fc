// The findings that one event is enough for: `empty-graph`, `out-of-bounds`, `exception`, `not-checked` and
// `not-recorded`.

#include <spdlog/fmt/ranges.h>

#include <set>

#include "core/base/overloaded.h"
#include "core/gpu/errors.h"
#include "core/gpu/virtual_limits.h"
#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

using MaybeFinding = std::optional<Finding>;

MaybeFinding empty_graph(const CaptureEnd& end) {
    if (end.file.empty() || !end.error.empty() || end.is_refused || !end.memory.empty()) {
        return std::nullopt;
    }
    return finding_of(
        "empty-graph",
        "Nothing on the device is read or left by this graph, so a replay does nothing that can be seen.",
        "Move the model and its inputs to the GPU before the capture, and keep its outputs.");
}

MaybeFinding uncaught_exception(const UncaughtException& exception) {
    if (const std::optional<ErrorAdvice> advice = refusal_advice(exception.message)) {
        return finding_of(advice->rule,
                          fmt::format("{} The program ended with: {}", advice->cause, exception.message),
                          std::string(advice->fix));
    }
    return finding_of(
        "exception",
        fmt::format("{} ended with {}: {}",
                    exception.rank == no_id ? "The program" : fmt::format("Rank {}", exception.rank),
                    exception.type, exception.message),
        "Fix the program; its traceback is in its own output.");
}

MaybeFinding lost_events(const Gap& gap) {
    std::vector<std::string> unchecked;
    for (const Rule& rule : all_rules()) {
        if ((rule.needs & gap.missing & ~event_group::ops) != 0) {
            unchecked.push_back(fmt::format("{} ({})", rule.name, rule.id));
        }
    }
    if (unchecked.empty()) {
        return std::nullopt;
    }
    return finding_of("not-checked",
                      fmt::format("{} From here on these were not looked for: {}.", gap.message,
                                  fmt::join(unchecked, ", ")),
                      gap.fix);
}

MaybeFinding gap_finding(const Gap& gap) {
    if (gap.cause == Gap::Cause::events_lost) {
        return lost_events(gap);
    }
    if (gap.cause == Gap::Cause::unsupported) {
        return finding_of("not-checked", gap.message,
                          gap.message.starts_with(limit_opening) ? std::string(limit_fix) : gap.fix);
    }
    Finding finding = finding_of("not-recorded", gap.message, gap.fix);
    finding.severity = Severity::warning;
    return finding;
}

class SingleEventRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        MaybeFinding finding = std::visit(
            Overloaded{[](const CaptureEnd& end) { return empty_graph(end); },
                       [](const OutOfBounds& access) -> MaybeFinding {
                           return finding_of("out-of-bounds", access.message, std::string(out_of_bounds_fix));
                       },
                       [](const UncaughtException& raised) { return uncaught_exception(raised); },
                       [](const Gap& gap) { return gap_finding(gap); },
                       [](const auto& /*other*/) { return MaybeFinding(); }},
            event.what);
        const auto* end = event.as<CaptureEnd>();
        if (finding &&
            (end != nullptr ? !context.explained_graphs.contains(end->graph)
                            : reported_.emplace(context.place(event.stack), finding->message).second)) {
            const auto* raised = event.as<UncaughtException>();
            context.report(std::move(*finding), event.stack, end != nullptr ? end->graph : no_id)
                .is_from_launcher = raised != nullptr && raised->is_from_launcher;
        }
    }
    bool needs_stream_order() const override { return false; }

private:
    std::set<std::pair<Frame, std::string>> reported_;
};

}  // namespace

std::unique_ptr<EventRule> single_events_rule() {
    return std::make_unique<SingleEventRule>();
}

}  // namespace graphstep
