#include "core/report/program_activity.h"

#include <limits>

namespace graphstep {
namespace {

constexpr std::int64_t events_between_positions = 16;

}  // namespace

const ProgramActivity::Graph* ProgramActivity::graph_with_id(const std::string& id) const {
    const auto found = std::ranges::find_if(graphs, [&](const auto& graph) { return graph.second.id == id; });
    return id.empty() || found == graphs.end() ? nullptr : &found->second;
}

std::int64_t ProgramActivity::position_of_event(std::int64_t number) const {
    const auto later = event_positions.lower_bound(number);
    return later != event_positions.end() ? later->second : end;
}

bool ProgramActivityReader::read_more() {
    const bool has_news = events_.read_more([&](const Event& event) { take(event); });
    activity_.streams = events_.names.streams;
    return has_news;
}

void ProgramActivityReader::take_outputs(const ReplayOutputs& replay) {
    ProgramActivity::Graph& graph = activity_.graphs[replay.graph];
    if (replay.outputs.size() == graph.outputs.size() && replay.replay > graph.measured_replays() &&
        replay.replay <= std::ssize(graph.replays)) {
        constexpr double none = std::numeric_limits<double>::quiet_NaN();
        graph.figures.resize((replay.replay - 1) * graph.outputs.size(), {none, none});
        graph.figures.insert(graph.figures.end(), replay.outputs.begin(), replay.outputs.end());
    }
}

void ProgramActivityReader::take(const Event& event) {
    std::int64_t& now = activity_.end;
    if (event.number % events_between_positions == 0) {
        activity_.event_positions.emplace(event.number, now);
    }
    if (const auto* op = event.as<OpLaunch>(); op != nullptr && op->graph != no_id) {
        activity_.graphs[op->graph].capture.end = ++now;
    } else if (op != nullptr && op->stream != no_id) {
        std::vector<ProgramActivity::Span>& spans = activity_.eager_ops[op->stream];
        if (spans.empty() || spans.back().end < now) {
            spans.push_back({now});
        }
        spans.back().end = ++now;
    } else if (const auto* replay = event.as<Replay>()) {
        ProgramActivity::Graph& graph = activity_.graphs[replay->graph];
        graph.replays.push_back({now, event.time_ns, replay->stream});
        now += graph.ops;
    } else if (const auto* outputs = event.as<ReplayOutputs>()) {
        take_outputs(*outputs);
    } else if (const auto* block = event.as<Allocate>(); block != nullptr && block->pool != 0) {
        std::ranges::for_each(capturing_,
                              [&](GraphId id) { activity_.graphs[id].pools.insert(block->pool); });
    } else if (const auto* begin = event.as<CaptureBegin>()) {
        activity_.graphs[begin->graph] = {.capture = {now, now}, .stream = begin->stream};
        capturing_.insert(begin->graph);
    } else if (const auto* end = event.as<CaptureEnd>()) {
        ProgramActivity::Graph& graph = activity_.graphs[end->graph];
        graph.id = end->file;
        graph.capture.end = now = std::max(now, graph.capture.begin + 1);
        graph.ops = std::min<std::int64_t>(graph.capture.end - graph.capture.begin, INT32_MAX);
        capturing_.erase(end->graph);
    } else if (const auto* ports = event.as<GraphPorts>()) {
        ProgramActivity::Graph& graph = activity_.graphs[ports->graph];
        graph.inputs = ports->inputs;
        graph.outputs = ports->outputs;
        graph.figures.clear();
    } else if (const auto* gap = event.as<Gap>(); gap != nullptr && gap->cause == Gap::Cause::events_lost) {
        activity_.has_gap = true;
    }
}

}  // namespace graphstep
