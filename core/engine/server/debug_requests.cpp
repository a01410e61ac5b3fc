#include "core/engine/server/debug_requests.h"

#include <numeric>

#include "core/base/error.h"
#include "core/engine/debug/element_history.h"
#include "core/engine/debug/op_script.h"
#include "core/engine/debug/provenance.h"
#include "core/engine/debug/searches.h"
#include "core/engine/inspect/tensor_queries.h"
#include "core/engine/values/array_files.h"

namespace graphstep {
namespace {

Stop with_op(Stop stop, const Outline& outline) {
    stop.op = stop.found() ? outline[stop.cursor.node].end_op - 1 : no_id;
    return stop;
}

}  // namespace

StatisticsResult DebugRequests::serve(const StatisticsRequest& request) const {
    const TensorQuery& query = request.query;
    return {statistics_of(debugger.values(query, progress), progress), debugger.effort(),
            query.kernel != no_id && query.side != Side::reference ? debugger.kernels(1).warning() : ""};
}

Cells DebugRequests::serve(const CellsRequest& request) const {
    return cells_of(debugger.values(request.query, progress), request.window);
}

Histogram DebugRequests::serve(const HistogramRequest& request) const {
    return histogram_of(debugger.values(request.query, progress), progress);
}

Picture DebugRequests::serve(const PictureRequest& request) const {
    return {picture_of(debugger.values(request.query, progress), request.picture, progress)};
}

std::vector<WatchedValue> DebugRequests::serve(const WatchRequest& request) const {
    // In the order of their positions, so that one pass of the replay serves them all.
    std::vector<std::size_t> order(request.queries.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t index) { return request.queries[index].replay_position(); });
    std::vector<WatchedValue> answers(order.size());
    for (const std::size_t index : order) {
        try {
            answers[index].statistics =
                statistics_of(debugger.values(request.queries[index], progress, true), progress);
        } catch (const std::runtime_error& error) {
            answers[index].error = error.what();
        }
    }
    return answers;
}

ElementHistory DebugRequests::serve(const HistoryRequest& request) const {
    return element_history(debugger, request.query, request.index, progress);
}

Provenance DebugRequests::serve(const ProvenanceRequest& request) const {
    return provenance_of(debugger, request, progress);
}

std::vector<Evaluation> DebugRequests::serve(const EvaluateRequest& request) const {
    std::vector<Evaluation> answers;
    for (const std::string& expression : request.expressions) {
        try {
            const ExpressionValue value =
                debugger.evaluate(expression, request.replay, request.op, request.frame, progress, true);
            Evaluation& answer = answers.emplace_back(value.text);
            if (value.tensor.defined() && has_numbers(value.tensor)) {
                answer.statistics = statistics_of(Values(Elements(value.tensor, "")), progress);
            }
        } catch (const UnknownName& error) {
            answers.push_back({error.what(), true});
        } catch (const InputError& error) {
            answers.push_back({error.what(), true});
        }
    }
    return answers;
}

Stop DebugRequests::serve(const ContinueRequest& request) const {
    return run_to_breakpoint(debugger, request.search, progress);
}

Stop DebugRequests::serve(const FirstNanRequest& /*request*/) const {
    return with_op(run_to_first_nan(debugger, progress), debugger.outline());
}

Stop DebugRequests::serve(const FirstMismatchRequest& request) const {
    return with_op(run_to_first_mismatch(debugger, request.tolerance, progress), debugger.outline());
}

WriteResult DebugRequests::serve(const SaveRequest& request) const {
    return {write_tensors(request.staged, request.name,
                          {{request.key, debugger.values(request.query, progress).tensor()}})};
}

WriteResult DebugRequests::serve(const ScriptRequest& request) const {
    write_op_script(debugger, request.replay_position, imports, request.staged, progress);
    return {};
}

GraphNodes DebugRequests::serve(const NodesRequest& request) const {
    const Replayer& start = debugger.peek({request.replay, 0}, progress);
    return {debugger.kernels(request.streams).graph_for(start).nodes()};
}

NoResult DebugRequests::serve(const LaunchRequest& request) const {
    const Replayer& start = debugger.peek({request.replay, 0}, progress);
    KernelStepper& kernels = debugger.kernels(request.streams);
    const auto count = static_cast<KernelId>(kernels.graph_for(start).nodes().size());
    kernels.run_to(start, std::clamp<KernelId>(request.nodes, 0, count), false);
    return {};
}

}  // namespace graphstep
