#pragma once

#include "core/rules/program/coverage.h"
#include "core/rules/program/event_rule.h"

namespace graphstep {

/// Runs the rules on the events of a process. Its findings depend on those events alone, so they are the same
/// while the program runs as when its log is read later. Its memory does not grow with the number of replays.
class EventEvaluator {
public:
    /// `names` must outlive it, and have what each event refers to by the time that it is seen.
    explicit EventEvaluator(const LogSymbols& names);

    /// Returns what this event has brought to light.
    std::vector<GraphFinding> see(const Event& event);
    /// So that each test that meets a fault gets its finding.
    void forget_reported_lines();
    const std::map<GraphId, GraphState>& graphs() const { return context_.graphs; }
    const ProgramState& state() const { return context_; }
    std::vector<FunctionCoverage> coverage() const { return coverage_.functions(context_); }

private:
    EventContext context_;
    CoverageCounter coverage_;
    std::vector<std::unique_ptr<EventRule>> rules_;
};

}  // namespace graphstep
