#include "core/rules/program/coverage.h"

#include <algorithm>
#include <array>

namespace graphstep {

std::string_view decision_name(CompileDecision::Kind kind) {
    return std::array{"skip",        "partition", "graph-break",      "recompile",    "recompile-limit",
                      "rerecording", "new-shape", "pending-backward", "unlisted-size"}
        .at(static_cast<int>(kind));
}

void CoverageCounter::see(const Event& event, EventContext& context) {
    if (const auto* op = event.as<OpLaunch>(); op != nullptr && op->stream != no_id) {
        op->graph != no_id ? void(++captured_[op->graph]) : count(event.thread, 1, false);
    } else if (const auto* replay = event.as<Replay>()) {
        count(event.thread, captured_[replay->graph], true);
    } else if (const auto* function = event.as<CompiledFunction>()) {
        const Frame place = context.place(event.stack);
        functions_[function->function] = {function->name, place.file, place.line, function->wants_graphs};
    } else if (const auto* work = event.as<CompiledWork>()) {
        work_[event.thread] = *work;
        if (work->phase == CompiledWork::Phase::call && functions_.contains(work->function)) {
            ++functions_[work->function].calls;
            functions_[work->function].last_call = {};
        }
    } else if (const auto* decision = event.as<CompileDecision>();
               decision != nullptr && functions_.contains(decision->function)) {
        add_reason(*decision, context.place(event.stack));
    } else if (const auto* recording = event.as<CompiledRecording>();
               recording != nullptr && functions_.contains(recording->function)) {
        functions_[recording->function].graphs.push_back(
            {recording->graph, recording->parent, recording->name});
    }
}

void CoverageCounter::count(int thread, std::int64_t launches, bool in_graph) {
    const auto work = work_.find(thread);
    const auto found = work != work_.end() ? functions_.find(work->second.function) : functions_.end();
    if (found == functions_.end()) {
        return;
    }
    FunctionCoverage& function = found->second;
    if (work->second.phase == CompiledWork::Phase::copying_inputs && !in_graph) {
        function.input_copies += launches;
        return;
    }
    function.warm_up_launches += work->second.phase == CompiledWork::Phase::warm_up ? launches : 0;
    for (LaunchCount* counted : {&function.total, &function.last_call}) {
        counted->launches += launches;
        counted->in_graphs += in_graph ? launches : 0;
    }
}

void CoverageCounter::add_reason(const CompileDecision& decision, const Frame& place) {
    std::vector<CoverageReason>& reasons = functions_[decision.function].reasons;
    const CoverageReason reason{std::string(decision_name(decision.kind)), decision.reason, place.file,
                                place.line, 1};
    const auto known =
        std::ranges::find_if(reasons, [&](CoverageReason other) { return other.count = 1, other == reason; });
    known != reasons.end() ? void(++known->count) : reasons.push_back(reason);
}

std::vector<FunctionCoverage> CoverageCounter::functions(const EventContext& context) const {
    std::vector<FunctionCoverage> all;
    for (const auto& [id, function] : functions_) {
        for (CoveredGraph& graph : all.emplace_back(function).graphs) {
            const GraphState& state = context.graphs.at(graph.graph);
            graph.file = state.file;
            graph.replays = state.replays;
            graph.launches = captured_.contains(graph.graph) ? captured_.at(graph.graph) : 0;
        }
    }
    return all;
}

}  // namespace graphstep
