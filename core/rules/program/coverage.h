#pragma once

#include "core/rules/program/event_rule.h"
#include "core/trace/coverage.h"

namespace graphstep {

/// `CoverageReason::kind`
std::string_view decision_name(CompileDecision::Kind kind);

/// Is shown each event of a process in turn, and counts what its compiled functions launch.
class CoverageCounter {
public:
    void see(const Event& event, EventContext& context);
    /// Their graphs' files are named as in `CaptureEnd`.
    std::vector<FunctionCoverage> functions(const EventContext& context) const;

private:
    void count(int thread, std::int64_t launches, bool in_graph);
    void add_reason(const CompileDecision& decision, const Frame& place);

    std::map<FunctionId, FunctionCoverage> functions_;
    /// By thread.
    std::map<int, CompiledWork> work_;
    /// By graph, its ops on a GPU.
    std::map<GraphId, std::int64_t> captured_;
};

}  // namespace graphstep
