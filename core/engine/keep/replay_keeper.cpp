#include "core/engine/keep/replay_keeper.h"

#include <spdlog/spdlog.h>

#include "core/base/error.h"
#include "core/engine/keep/non_finite_origin.h"
#include "core/engine/keep/own_gpu_work.h"
#include "core/engine/live/device_watch.h"
#include "core/engine/values/names.h"
#include "core/gpu/streams.h"
#include "core/log/replay_start.h"
#include "core/trace/collective.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

using Reason = KeptReplay::Reason;

/// Harmless NaNs and infinities, such as a mask's, could otherwise have every replay run again and kept.
constexpr int most_searches = 8;

bool has_collectives(const CapturedGraph& graph) {
    return std::ranges::any_of(graph.symbols.operators,
                               [](const Operator& called) { return is_collective(called); });
}

std::string obstacle_to_keeping(const CapturedGraph& graph) {
    if (has_collectives(graph)) {
        return "the graph has a collective, and what that receives is not copied";
    }
    const auto is_opaque_state = [](const Storage& storage) {
        return storage.opaque && storage.origin != StorageOrigin::created;
    };
    return std::ranges::any_of(graph.run.storages, is_opaque_state)
               ? "the graph reads a sparse, nested or quantized tensor, which is not copied"
               : "";
}

std::vector<GraphPort> described(const Run& run, const std::vector<Port>& ports) {
    std::vector<GraphPort> list;
    list.reserve(ports.size());
    for (const Port& port : ports) {
        list.push_back({port.path.empty() ? port.name : port.path, tensor_text(run.tensors[port.tensor])});
    }
    return list;
}

std::uintmax_t size_or_zero(const std::filesystem::path& file) {
    std::error_code missing;
    const std::uintmax_t size = std::filesystem::file_size(file, missing);
    return missing ? 0 : size;
}

/// A loss scaler makes these overflow on purpose. A compiled or graphed backward pass returns its gradients.
bool are_float16_gradients(const Run& run, const std::vector<Port>& ports) {
    const bool is_backward_graph = std::ranges::all_of(run.ops, &Op::backward);
    return std::ranges::all_of(
               ports,
               [&](const Port& port) { return is_backward_graph || port.name.starts_with("grad."); }) &&
           std::ranges::any_of(run.tensors,
                               [](const Tensor& tensor) { return tensor.dtype.get() == "float16"; });
}

/// Returns what `action` threw, or an empty text.
std::string problem_in(const auto& action) {
    try {
        action();
        return {};
    } catch (const std::exception& error) {
        spdlog::debug("{}", error.what());
        return error_summary(error);
    }
}

}  // namespace

ReplayKeeper::Graph::Graph(GraphId graph, std::string capture_file, std::shared_ptr<const CapturedGraph> ops,
                           CopyPool& pool, ProcessLog& log)
    : id(graph),
      file(std::move(capture_file)),
      captured(std::move(ops)),
      start(*captured, pool, log, log.event_count() - 1),
      meter(*captured),
      obstacle(obstacle_to_keeping(*captured)),
      seen(meter.ports().size()) {}

ReplayKeeper::ReplayKeeper(ProcessLog& log, ReplaySelection selection, std::filesystem::path requests)
    : log_(log), selection_(std::move(selection)), requests_(std::move(requests)) {}

void ReplayKeeper::add_graph(GraphId id, std::string file, std::shared_ptr<const CapturedGraph> graph) {
    const Run& run = graph->run;
    log_.append(GraphPorts{id, described(run, run.inputs), described(run, plotted_outputs(run))});
    if (selection_.is_none()) {
        return;
    }
    const std::scoped_lock lock(mutex_);
    const std::string problem = problem_in([&] {
        const OwnGpuWork own(*graph);
        graphs_[id] = std::make_shared<Graph>(id, std::move(file), graph, pool_, log_);
        graphs_[id]->requests_seen = size_or_zero(requests_);
    });
    if (!problem.empty()) {
        graphs_.erase(id);
        log_.append(ReplayNotKept{id, 1, problem});
    }
}

void ReplayKeeper::remove_graph(GraphId id) {
    const std::scoped_lock lock(removed_mutex_);
    removed_.push_back(id);
}

std::shared_ptr<ReplayKeeper::Graph> ReplayKeeper::find(GraphId id) {
    const std::scoped_lock lock(mutex_);
    const auto found = graphs_.find(id);
    return found != graphs_.end() ? found->second : nullptr;
}

StreamHandle ReplayKeeper::own_stream(const Graph& graph) {
    Gpu& gpu = require_gpu();
    StreamHandle& own = own_streams_[{graph.captured->device.index(), gpu.current_stream()}];
    return own = own != nullptr ? own : gpu.new_stream();
}

void ReplayKeeper::wait_for(Graph& graph) {
    std::unique_lock lock(mutex_);
    const EventHandle done = graph.latest.is_pending ? graph.meter.done() : nullptr;
    lock.unlock();
    // Another thread may have to launch the other half of a collective first.
    if (done) {
        problem_in([&] {
            const OwnGpuWork own(*graph.captured);
            require_gpu().synchronize_event(done);
        });
    }
}

void ReplayKeeper::before_replay(GraphId id) {
    // A custom op may replay a graph of its own while a search runs it.
    const std::shared_ptr<Graph> graph = OwnWork::is_under_way() ? nullptr : find(id);
    if (!graph) {
        return;
    }
    wait_for(*graph);
    finish_removed_graphs();
    const std::scoped_lock lock(mutex_);
    read_finished();
    keep_if_wanted(*graph, false);
    const std::uintmax_t requests = size_or_zero(requests_);
    graph->latest = {};
    log_.read_state(
        [&](const ProgramState& state) { graph->latest.number = state.graphs.at(id).replays + 1; });
    graph->latest.is_requested =
        std::exchange(graph->requests_seen, requests) < requests || selection_.names(graph->latest.number);
    graph->latest.problem = problem_in([&] { begin_replay(*graph); });
}

void ReplayKeeper::begin_replay(Graph& graph) {
    const OwnGpuWork own(*graph.captured);
    Gpu& gpu = require_gpu();
    if (gpu.capture_state(gpu.current_stream()).status != CaptureState::Status::none) {
        throw InputError("it was launched inside a capture");
    }
    graph.latest.own_stream = own_stream(graph);
    graph.start.look_up_writes();
    if (!graph.start.is_mapped()) {
        throw InputError("memory that it reads has been given back to CUDA");
    }
    graph.latest.can_be_measured = true;
    if (!graph.obstacle.empty()) {
        throw InputError("{}", graph.obstacle);
    }
    graph.start.copy();
}

void ReplayKeeper::after_replay(GraphId id) {
    const std::shared_ptr<Graph> graph = OwnWork::is_under_way() ? nullptr : find(id);
    if (!graph) {
        return;
    }
    const std::scoped_lock lock(mutex_);
    log_.read_state(
        [&](const ProgramState& state) { graph->latest.stack = state.graphs.at(id).replay_stack; });
    graph->latest.is_pending =
        graph->latest.can_be_measured && problem_in([&] {
                                             const OwnGpuWork own(*graph->captured);
                                             graph->meter.launch(graph->latest.own_stream);
                                         }).empty();
    if (graph->latest.is_pending) {
        pending_.push_back(graph);
    }
    if (graph->captured->is_emulated) {
        read_finished();
    }
}

void ReplayKeeper::read_finished() {
    std::erase_if(pending_, [&](const std::shared_ptr<Graph>& graph) {
        const std::string problem = problem_in([&] {
            const OwnGpuWork own(*graph->captured);
            if (graph->latest.is_pending &&
                (!graph->meter.done() || require_gpu().is_done(graph->meter.done()))) {
                graph->latest.is_pending = false;
                read_figures(*graph);
            }
        });
        graph->latest.is_pending &= problem.empty();
        return !graph->latest.is_pending;
    });
}

void ReplayKeeper::read_figures(Graph& graph) {
    const std::vector<OutputFigures>& figures = graph.meter.read();
    Graph::Replay& replay = graph.latest;
    replay.outputs.assign(figures.begin(),
                          figures.begin() + static_cast<std::ptrdiff_t>(graph.meter.plotted()));
    // The range of a scalar is its value.
    for (OutputFigures& output :
         graph.captured->saves_tensors ? std::span<OutputFigures>() : replay.outputs) {
        output.minimum = output.maximum = std::numeric_limits<double>::quiet_NaN();
    }
    log_.append(ReplayOutputs{graph.id, replay.number, replay.outputs}, no_id);
    if (const std::vector<Port> ports = newly_non_finite(graph, figures);
        !ports.empty() && !graph.has_reported_non_finite && graph.searches++ < most_searches) {
        replay.is_non_finite = true;
        report_non_finite(graph, ports);
    }
    keep_if_wanted(graph, false);
}

std::vector<Port> ReplayKeeper::newly_non_finite(Graph& graph, const std::vector<OutputFigures>& figures) {
    std::vector<Port> ports;
    for (std::size_t port = 0; port < figures.size(); ++port) {
        auto& [most_nans, had_infinity] = graph.seen[port];
        // Far more NaNs than before may have another cause.
        if (figures[port].nans > 2 * most_nans || (figures[port].has_infinity() && !had_infinity)) {
            ports.push_back(graph.meter.ports()[port]);
        }
        most_nans = std::max(most_nans, figures[port].nans);
        had_infinity |= figures[port].has_infinity();
    }
    return ports;
}

void ReplayKeeper::report_non_finite(Graph& graph, const std::vector<Port>& ports) {
    const CapturedGraph& captured = *graph.captured;
    const Graph::Replay& replay = graph.latest;
    NonFiniteResult found{graph.id, replay.number, replay.stack};
    found.is_in_float16_gradients = are_float16_gradients(captured.run, ports);
    bool is_harmful = false;
    if (!replay.problem.empty() || !problem_in([&] {
                                        const StreamScope own(require_gpu(), replay.own_stream);
                                        is_harmful =
                                            find_non_finite_origin(captured, graph.start, ports, found);
                                    }).empty()) {
        // Later results are often scratch space with no defined values.
        const Port& first = graph.meter.ports().front();
        is_harmful = found.has_nans = ports.front() == first && graph.seen.front().first > 0;
        found.result = first.path.empty() ? first.name : first.path;
    }
    if (is_harmful) {
        graph.has_reported_non_finite = !found.is_in_float16_gradients;
        const StackId stack = found.op == no_id
                                  ? no_id
                                  : log_.stacks().add_stack(captured.symbols.frames_of(
                                        source_stack(captured.run, captured.run.ops[found.op])));
        log_.append(std::move(found), stack == no_id ? replay.stack : stack);
    }
}

void ReplayKeeper::keep_if_wanted(Graph& graph, bool is_last) {
    Graph::Replay& replay = graph.latest;
    if (replay.number == 0 || replay.is_decided || !graph.captured->saves_tensors) {
        return;
    }
    const std::optional<Reason> reason = replay.is_non_finite                        ? Reason::non_finite
                                         : log_.has_finding(graph.id, replay.number) ? Reason::finding
                                         : replay.is_requested                       ? Reason::requested
                                         : is_last ? std::optional(Reason::last)
                                                   : std::nullopt;
    if (!reason) {
        return;
    }
    replay.is_decided = true;
    const std::string problem =
        replay.problem.empty() ? problem_in([&] { keep(graph, *reason); }) : replay.problem;
    // Sizes differ from one time to the next.
    if (!problem.empty() &&
        graph.told_problems.insert(problem.substr(0, problem.find_first_of("0123456789"))).second) {
        log_.append(ReplayNotKept{graph.id, replay.number, problem}, replay.stack);
    }
}

void ReplayKeeper::keep(Graph& graph, Reason reason) {
    const OwnGpuWork own(*graph.captured);
    const StreamScope own_stream(require_gpu(), graph.latest.own_stream);
    const std::string start = log_.add_blob(encode_replay_start(graph.start.store(graph.id)));
    log_.tell_command({{"event", "kept-replay"},
                       {"id", graph.file},
                       {"log", log_.file_name()},
                       {"replay", KeptReplay{graph.latest.number, reason, start, graph.latest.outputs}}});
}

void ReplayKeeper::finish_removed_graphs() {
    std::unique_lock removing(removed_mutex_);
    const std::vector<GraphId> removed = std::exchange(removed_, {});
    removing.unlock();
    for (const GraphId id : removed) {
        if (const std::shared_ptr<Graph> graph = find(id)) {
            // A collective whose peer has died would never end.
            has_collectives(*graph->captured) ? void() : wait_for(*graph);
            const std::scoped_lock lock(mutex_);
            read_finished();
            keep_if_wanted(*graph, true);
            graphs_.erase(id);
            std::erase(pending_, graph);
            // Freeing its copies waits for the device, which would break a capture.
            retired_.push_back(graph);
        }
    }
    const std::scoped_lock lock(mutex_);
    if (DeviceWatch* const watch = DeviceWatch::current();
        !retired_.empty() && watch != nullptr && !watch->is_any_capturing()) {
        retired_.clear();
        std::erase_if(pool_.latest, [](const auto& entry) { return entry.second.expired(); });
    }
}

void ReplayKeeper::finish() {
    {
        const std::scoped_lock lock(mutex_);
        for (const auto& [id, graph] : graphs_) {
            remove_graph(id);
        }
    }
    finish_removed_graphs();
}

}  // namespace graphstep
