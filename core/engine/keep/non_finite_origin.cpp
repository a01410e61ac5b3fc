#include "core/engine/keep/non_finite_origin.h"

#include "core/base/error.h"
#include "core/engine/check/non_finite_scan.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

using Origin = NonFiniteResult::Origin;

/// A kernel's constants, such as a mask's, are in its source and not among its arguments.
bool has_infinite_constant(const CapturedGraph& graph, OpId op) {
    const auto& kernel = graph.symbols.operators[graph.run.ops[op].operator_id].kernel;
    return kernel && (kernel->source.find("inf\"") != std::string::npos ||
                      kernel->source.find("inf'") != std::string::npos);
}

void take_input(const CapturedGraph& graph, const StartCopies& start, const NonFiniteInput& input,
                NonFiniteResult& found) {
    const Storage& storage = graph.run.storages[input.storage];
    found.input = storage.name.empty() ? "a tensor without a name" : storage.name.get();
    found.allocation = graph.addresses[input.storage].allocation;
    found.written_at = start.last_write(input.storage).stack;
}

/// `found` with the earliest cause of what one port holds. Its origin is unknown if that is harmless.
NonFiniteResult with_cause(NonFiniteResult found, const CapturedGraph& graph, const StartCopies& start,
                           const NonFiniteTrace& trace) {
    found.has_nans = trace.counts.nans > 0;
    for (const NonFiniteInput& input : trace.inputs) {
        if (found.has_nans && input.counts.nans > 0 && (found.op == no_id || input.op < found.op)) {
            found.origin = Origin::input;
            found.op = input.op;
            found.nans = input.counts.nans;
            take_input(graph, start, input, found);
        }
    }
    for (const NonFiniteSource& source : trace.sources) {
        if ((found.op == no_id || source.op < found.op) &&
            (found.has_nans || !has_infinite_constant(graph, source.op))) {
            found.origin = Origin::op;
            found.op = source.op;
            found.nans = source.nans;
            found.infinities = source.infinities;
            found.is_from_infinity = source.from_constant_infinity;
            found.input.clear();
            found.allocation = 0;
            found.written_at = no_id;
        }
    }
    if (found.origin == Origin::op && found.is_from_infinity && !trace.inputs.empty()) {
        take_input(graph, start, trace.inputs.front(), found);
    }
    return found;
}

}  // namespace

bool find_non_finite_origin(const CapturedGraph& graph, const StartCopies& start,
                            const std::vector<Port>& ports, NonFiniteResult& found) {
    const ReplayPlan plan(graph.symbols, graph.run, ReplayPlan::Source::this_process, graph.device);
    // While this refers to the memory too, the replayer writes only clones of it.
    const Replayer before(plan, start.state());
    Replayer replayer = before;
    // Waiting for the whole device would break another thread's capture.
    replayer.purpose = Replayer::Purpose::speed;
    const std::vector<NonFiniteTrace> traces = trace_non_finite(std::move(replayer), ports);
    if (std::ranges::none_of(traces, [](const NonFiniteTrace& trace) { return trace.counts.any(); })) {
        throw InputError("run op by op, the replay does not give it");
    }
    std::optional<NonFiniteResult> best;
    for (std::size_t index = 0; index < ports.size(); ++index) {
        const Port& port = ports[index];
        const NonFiniteCounts& after = traces[index].counts;
        if (const NonFiniteCounts old = before.has_value(port.tensor)
                                            ? count_non_finite(before.value(port.tensor))
                                            : NonFiniteCounts();
            after.nans <= old.nans && after.infinities <= old.infinities) {
            continue;
        }
        NonFiniteResult cause = with_cause(found, graph, start, traces[index]);
        cause.result = port.path.empty() ? port.name : port.path;
        if (cause.origin != Origin::unknown && (!best || (cause.has_nans && !best->has_nans))) {
            best = std::move(cause);
        }
    }
    if (best) {
        found = *best;
        found.op_name = op_name(graph.symbols, graph.run.ops[found.op]);
        found.is_backward = graph.run.ops[found.op].backward;
    }
    return best.has_value();
}

}  // namespace graphstep
