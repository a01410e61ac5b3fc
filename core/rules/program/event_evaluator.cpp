#include "core/rules/program/event_evaluator.h"

#include <utility>

#include "core/rules/registry.h"

namespace graphstep {

EventEvaluator::EventEvaluator(const LogSymbols& names) : context_(names) {
    // A rule that finds a cause comes before the rules that would report its effects.
    for (const auto make :
         {capture_errors_rule, lost_gradient_rule, dead_input_rule, races_rule, overwritten_activations_rule,
          shared_pool_rule, overwritten_output_rule, captured_state_rule, changed_values_rule,
          frozen_python_rule, overwritten_gradient_rule, unzeroed_gradient_rule, unset_values_rule,
          warm_up_value_rule, warm_up_statistics_rule, compiled_outputs_rule, compile_decisions_rule,
          non_finite_rule, single_events_rule}) {
        rules_.push_back(make());
    }
}

void EventEvaluator::forget_reported_lines() {
    std::ranges::for_each(rules_, &EventRule::forget_reported_lines);
}

std::vector<GraphFinding> EventEvaluator::see(const Event& event) {
    context_.enter(event);
    std::erase_if(rules_, [&](const std::unique_ptr<EventRule>& rule) {
        try {
            rule->see(event, context_);
            return false;
        } catch (const std::exception& error) {
            // It runs inside one of the program's ops, which must not get the exception.
            context_.report(
                finding_of(
                    "not-checked",
                    std::string("One of graphstep's rules failed here, and has stopped: ") + error.what(),
                    "This is a limit of graphstep, and no fault of the program."),
                event.stack);
            return true;
        }
    });
    coverage_.see(event, context_);
    context_.leave(event);
    if (const auto* gap = event.as<Gap>();
        gap != nullptr && (gap->missing & event_group::stream_order) != 0) {
        std::erase_if(rules_, [](const auto& rule) { return rule->needs_stream_order(); });
    }
    return std::exchange(context_.findings, {});
}

}  // namespace graphstep
