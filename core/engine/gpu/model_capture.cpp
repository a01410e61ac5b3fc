#include "core/engine/gpu/model_capture.h"

#include "core/base/text.h"
#include "core/engine/gpu/graph_races.h"
#include "core/engine/values/each_tensor.h"
#include "core/engine/values/memory.h"
#include "core/gpu/errors.h"
#include "core/gpu/open_graph.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

/// Asks after the capture on either side of each op.
class CaptureWatch : public OpWatch {
public:
    /// Nodes that no op launched.
    struct NodesBetweenOps {
        OpId after;
        KernelId first;
        int count;
    };

    explicit CaptureWatch(OpenGraph& capture) : capture_(capture) {}

    void before(OpId op) override {
        look_between(op - 1);
        // An op that raised, and whose error the model caught, is to blame rather than the next.
        note_break(running_ != no_id ? running_ : op);
        running_ = op;
        if (broken_at == no_id && !capture_.takes_current_stream()) {
            elsewhere.push_back(op);
        }
    }

    void after(OpId op) override {
        capture_.claim_new_nodes(op);
        note_break(op);
        if (capture_.takes_current_stream()) {
            taken.push_back(op);
        }
        running_ = no_id;
    }

    void look_between(OpId previous) {
        const auto first = static_cast<KernelId>(capture_.nodes().size());
        if (const int count = capture_.claim_new_nodes(previous); count > 0 && running_ == no_id) {
            gaps.push_back({previous, first, count});
        }
    }

    OpId broken_at = no_id;
    std::vector<OpId> taken;
    std::vector<OpId> elsewhere;
    std::vector<NodesBetweenOps> gaps;

private:
    void note_break(OpId op) {
        if (broken_at == no_id && !capture_.intact()) {
            broken_at = op;
        }
    }

    OpenGraph& capture_;
    OpId running_ = no_id;
};

class Places {
public:
    Places(const Symbols& symbols, const Run& watched, const Run& captured)
        : symbols_(symbols), watched_(watched), captured_(captured) {}

    CapturePlace at(OpId id) const {
        if (id == no_id) {
            return {};
        }
        const Op& op = watched_.ops[id];
        return {symbols_.frames_of(source_stack(watched_, op)), module_path(symbols_, watched_, op.call),
                std::string(op_name(symbols_, op)), is_in_captured_run(id) ? id : no_id};
    }

    bool is_in_captured_run(OpId id) const {
        return id < std::ssize(captured_.ops) &&
               captured_.ops[id].operator_id == watched_.ops[id].operator_id &&
               captured_.ops[id].stack == watched_.ops[id].stack;
    }

    /// The op that raised, or else the Python call that did, which follows the last op.
    CapturePlace of(const Raised& raised) const {
        CapturePlace place = at(static_cast<OpId>(watched_.ops.size()) - 1);
        if (watched_.ops.empty() || watched_.ops.back().finished) {
            place.stack = raised.stack;
            place.call.clear();
        }
        return place;
    }

private:
    const Symbols& symbols_;
    const Run& watched_;
    const Run& captured_;
};

/// Outside the capture an op may also fail, since its stream has no cached memory and none can be allocated.
bool launches_on_device(const Run& run, const Op& op) {
    const auto on_device = [&](StorageId storage) {
        return !run.storages[storage].on_host && run.storages[storage].bytes > 0;
    };
    return !op.finished || (op.kind == OpKind::work && std::ranges::any_of(op.writes, on_device));
}

void note_addresses(const Run& run, OpId op, std::span<const c10::IValue> results,
                    StorageAddresses& addresses) {
    const Argument::List& recorded = run.ops[op].results;
    for (std::size_t position = 0; position < std::min(results.size(), recorded.size()); ++position) {
        const std::vector<TensorId> ids = tensor_ids(recorded[position]);
        std::size_t index = 0;
        each_tensor(results[position], [&](const at::Tensor& tensor) {
            const StorageId storage = index < ids.size() ? run.tensors[ids[index++]].storage : no_id;
            if (storage != no_id && run.storages[storage].origin == StorageOrigin::created &&
                tensor.is_cuda() && !is_opaque(tensor)) {
                addresses.insert_or_assign(storage, reinterpret_cast<std::intptr_t>(tensor.storage().data()));
            }
        });
    }
}

}  // namespace

ModelCapture capture_model(Gpu& gpu, std::unique_ptr<CudaGraph> graph, Program& program,
                           RecordingSession& session, const std::vector<NamedTensor>& inputs) {
    ModelCapture result{.graph = std::move(graph)};
    GraphTrial& trial = result.trial;
    OpenGraph capture(gpu, *result.graph);
    capture.claim_new_nodes(no_id);
    CaptureWatch watch(capture);
    const std::unique_ptr<Recorder> recorder =
        session.new_recorder(RunKind::capture, inputs, {.watch = &watch, .keeps_values = false});
    std::optional<Raised> raised;
    StorageAddresses addresses;
    recorder->record([&] { raised = program.call(true); },
                     [&](const Recording& so_far, OpId op, std::span<const c10::IValue> results) {
                         note_addresses(so_far.run, op, results, addresses);
                     });
    watch.look_between(static_cast<OpId>(recorder->so_far().run.ops.size()) - 1);
    const KernelId unjoined = capture.last_unjoined();
    try {
        capture.finish();
    } catch (const GpuError& error) {
        trial.error = error.what();
        trial.error_code = error.code;
    }

    const Recording watched = std::move(*recorder).finish(!raised, program.take_outputs(), program.state());
    const Run& run = watched.run;
    const Places places(session.capture.symbols, run, session.capture.main());
    if (raised) {
        // Ending the capture reports only that something failed earlier.
        trial.error_code = capture_code_in(gpu, raised->message);
        trial.error = trial.error_code != 0
                          ? gpu.error_text(trial.error_code)
                          : raised->type + ": " + std::string(split(raised->message, "\n").front());
        trial.error_place = watch.broken_at != no_id ? places.at(watch.broken_at) : places.of(*raised);
    } else if (!trial.captured()) {
        trial.error_place = places.at(watch.broken_at != no_id ? watch.broken_at
                                      : unjoined != no_id      ? capture.nodes()[unjoined].op
                                                               : static_cast<OpId>(run.ops.size()) - 1);
    }
    std::ranges::copy_if(watch.taken, std::back_inserter(result.captured_ops),
                         [&](OpId op) { return places.is_in_captured_run(op); });
    for (const OpId op : watch.elsewhere) {
        if (launches_on_device(run, run.ops[op])) {
            result.uncaptured_ops.push_back(places.at(op));
        }
    }
    if (!trial.captured()) {
        result.graph.reset();
        return result;
    }
    for (const auto& [after, first, count] : watch.gaps) {
        UnrecordedWork& work = result.unrecorded.emplace_back(places.at(after));
        for (const CudaNode& node : std::span(capture.nodes()).subspan(first, count)) {
            work.nodes.push_back({node.kind, node.name, node.grid, node.block, node.bytes});
        }
    }
    for (const RacingOps& race : find_races(session.capture.symbols, run, capture.nodes(), addresses)) {
        result.races.push_back({places.at(race.earlier), places.at(race.later), race.kind});
    }
    for (std::size_t index = 0; index < run.outputs.size(); ++index) {
        result.outputs.emplace(run.outputs[index].name, watched.outputs[index]);
    }
    trial.nodes = static_cast<int>(capture.nodes().size());
    result.graph->instantiate();
    return result;
}

}  // namespace graphstep
