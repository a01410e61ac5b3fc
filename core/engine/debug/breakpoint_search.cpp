#include <spdlog/fmt/ranges.h>

#include <set>

#include "core/base/text.h"
#include "core/engine/debug/probe.h"
#include "core/engine/debug/searches.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

class BreakpointTester {
public:
    BreakpointTester(Debugger& debugger, const std::vector<std::string>& texts, std::string stage,
                     const ReportProgress& progress)
        : debugger_(debugger), progress_(debugger, std::move(stage), progress) {
        for (const std::string& text : texts) {
            breakpoints_.push_back(
                parse_breakpoint(debugger.symbols(), debugger.run(), debugger.outline(), text));
            if (breakpoints_.back().condition.needs_reference()) {
                debugger.reference();
            }
        }
    }

    /// The message says what made the condition hold, or is empty.
    Stop search(Cursor from, bool backwards, Cursor until) {
        const std::optional<Cursor> found =
            next_stop(nodes_of(breakpoints_, until.node), from, debugger_.scenario().replays, backwards,
                      [&](Cursor cursor) { return stops_at(cursor) || cursor == until; });
        Stop stop = found && *found == last_hit_.cursor ? last_hit_ : Stop{found.value_or(Cursor())};
        stop.untested = untested_;
        for (const auto& [expression, count] : unevaluated_) {
            stop.untested += evaluated_.contains(expression) ? 0 : count;
        }
        return stop;
    }

    const Breakpoint* hit() const { return hit_; }
    const ReportProgress& progress() const { return progress_.inner(); }

private:
    bool stops_at(Cursor cursor) {
        const OutlineNode& node = debugger_.outline()[cursor.node];
        progress_.reach({cursor.replay, node.first_op});
        bool untested = false;
        for (const Breakpoint& breakpoint : breakpoints_) {
            if (!std::ranges::binary_search(breakpoint.nodes, cursor.node)) {
                continue;
            }
            if (const std::optional<Stop> stop = breakpoint.condition.empty()
                                                     ? Stop{cursor}
                                                     : test(breakpoint.condition, cursor, untested)) {
                last_hit_ = *stop;
                hit_ = &breakpoint;
                return true;
            }
        }
        untested_ += untested ? 1 : 0;
        return false;
    }

    std::optional<Stop> test(const Condition& condition, Cursor cursor, bool& untested) {
        const OutlineNode& node = debugger_.outline()[cursor.node];
        if (!condition.expression().empty()) {
            return test_expression(condition.expression(), cursor);
        }
        const std::vector<Operand> operands = operands_of(debugger_.symbols(), debugger_.run(), node);
        untested = untested || !debugger_.run().ops[node.end_op - 1].finished;
        for (int index = 0; index < std::ssize(operands); ++index) {
            if (!operands[index].is_output || operands[index].is_scratch) {
                continue;
            }
            Probe probe(debugger_, cursor.replay, operands[index], progress());
            Quantity deciding = Quantity::nans;
            const std::optional<bool> holds =
                condition.holds([&](Quantity quantity) { return probe.measure(deciding = quantity); });
            if (holds.value_or(false)) {
                return Stop{cursor, index, fmt::format("{} {}", probe.name(), probe.describe(deciding))};
            }
            untested = untested || !holds;
        }
        return std::nullopt;
    }

    /// Most ops lie outside the function that has a variable, so an unknown name only counts if it is never
    /// known.
    std::optional<Stop> test_expression(const std::string& expression, Cursor cursor) {
        try {
            const OpId op = debugger_.outline()[cursor.node].end_op - 1;
            const bool holds =
                debugger_.evaluate(expression, cursor.replay, op, no_id, progress(), false).is_true;
            evaluated_.insert(expression);
            return holds ? std::optional(Stop{cursor}) : std::nullopt;
        } catch (const UnknownName&) {
            ++unevaluated_[expression];
            return std::nullopt;
        }
    }

    std::set<std::string> evaluated_;
    std::map<std::string, int> unevaluated_;
    Debugger& debugger_;
    SearchProgress progress_;
    std::vector<Breakpoint> breakpoints_;
    Stop last_hit_;
    const Breakpoint* hit_ = nullptr;
    int untested_ = 0;
};

/// Whether the op made the NaN, or was given it.
std::string nan_origin(Debugger& debugger, int replay, OpId op, const ReportProgress& progress) {
    std::vector<std::string> suspects;
    for (const Operand& operand : operands_of(debugger.symbols(), debugger.run(), op)) {
        if (operand.is_output ||
            !std::ranges::binary_search(debugger.run().ops[op].reads,
                                        debugger.run().tensors[operand.tensor].storage)) {
            continue;
        }
        Probe probe(debugger, replay, operand, progress);
        if (probe.measure(Quantity::nans) > 0) {
            return fmt::format("It was given NaN that no earlier op made: its {} {}.", probe.name(),
                               probe.describe(Quantity::nans));
        }
        if (suspects.size() < 2 && debugger.run().tensors[operand.tensor].element_count() > 0 &&
            probe.measure(Quantity::magnitude)) {
            suspects.push_back(fmt::format("{} {}", probe.name(), probe.describe(Quantity::magnitude)));
        }
    }
    return fmt::format("Its operands hold none{}{}.", suspects.empty() ? "" : ": ",
                       fmt::join(suspects, ", and "));
}

}  // namespace

Stop run_to_breakpoint(Debugger& debugger, const BreakpointSearch& search, const ReportProgress& progress) {
    BreakpointTester tester(debugger, search.breakpoints, "Running to a breakpoint", progress);
    Stop stop = tester.search(search.from, search.backwards, search.until);
    if (stop.found() && tester.hit() != nullptr && (stop.cursor != search.until || !stop.message.empty())) {
        stop.message = breakpoint_hit_text(*tester.hit(), stop.message);
    }
    return stop;
}

Stop run_to_first_nan(Debugger& debugger, const ReportProgress& progress) {
    BreakpointTester tester(debugger, {"if nan"}, "Looking for NaN", progress);
    Stop stop = tester.search({}, false, {});
    if (stop.found()) {
        const OpId op = debugger.outline()[stop.cursor.node].first_op;
        stop.message = fmt::format("The first NaN comes from {}: its {}. {}",
                                   op_text(debugger.symbols(), debugger.run(), op), stop.message,
                                   is_edited_at(debugger.scenario(), {stop.cursor.replay, op + 1})
                                       ? "A what-if is made here."
                                       : nan_origin(debugger, stop.cursor.replay, op, tester.progress()));
    }
    return stop;
}

}  // namespace graphstep
