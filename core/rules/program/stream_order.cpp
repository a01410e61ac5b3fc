#include "core/rules/program/stream_order.h"

#include <algorithm>

namespace graphstep {
namespace {

/// CUDA puts each launch of a graph behind its last, as an event would. Real events are numbered from 1.
std::int64_t last_launch_event(GraphId graph) {
    return -std::int64_t{graph} - 1;
}

}  // namespace

std::int64_t& StreamClocks::entry(Clock& clock, StreamId stream) {
    clock.resize(std::max<std::size_t>(clock.size(), stream + 1), -1);
    return clock[stream];
}

void StreamClocks::merge(Clock& into, const Clock& other) {
    into.resize(std::max(into.size(), other.size()), -1);
    std::ranges::transform(other, into, into.begin(), std::ranges::max);
}

void StreamClocks::wait(StreamId stream, std::int64_t event) {
    if (const auto found = events_.find(event); found != events_.end()) {
        merge(streams_[stream], found->second);
    }
}

void StreamClocks::host_waits_for_event(std::int64_t event) {
    if (const auto found = events_.find(event); found != events_.end()) {
        merge(host_, found->second);
    }
}

bool StreamClocks::is_before(StreamId earlier, std::int64_t time, StreamId later) const {
    const auto has_seen = [&](const Clock& clock) {
        return earlier < std::ssize(clock) && clock[earlier] >= time;
    };
    if (earlier == later || earlier == no_id || has_seen(host_)) {
        return true;
    }
    const auto found = streams_.find(later);
    return later != no_id && found != streams_.end() && has_seen(found->second);
}

const StreamClocks& StreamOrder::clocks(GraphId graph) const {
    const auto found = captures_.find(graph);
    return found != captures_.end() ? found->second : running_;
}

GraphId StreamOrder::capture_of(StreamId stream) const {
    const auto found = capturing_.find(stream);
    return found != capturing_.end() ? found->second : no_id;
}

GraphId StreamOrder::capture_of_event(std::int64_t event) const {
    const auto found =
        std::ranges::find_if(captures_, [&](const auto& capture) { return capture.second.knows(event); });
    return found != captures_.end() ? found->first : no_id;
}

void StreamOrder::take(const Event& event, const LogSymbols& names) {
    if (const auto* op = event.as<OpLaunch>(); op != nullptr && op->stream != no_id) {
        if (op->graph == no_id) {
            running_.launch(op->stream, event.number);
        } else if (const auto open = captures_.find(op->graph); open != captures_.end()) {
            open->second.launch(op->stream, event.number);
        }
    } else if (const auto* recorded = event.as<EventRecord>()) {
        record(*recorded);
    } else if (const auto* awaited = event.as<EventWait>()) {
        wait(*awaited);
    } else if (const auto* host_wait = event.as<Synchronize>()) {
        synchronize(*host_wait, names);
    } else if (const auto* replayed = event.as<Replay>(); replayed != nullptr && replayed->stream != no_id) {
        replay(*replayed, event.number);
    } else if (const auto* begin = event.as<CaptureBegin>(); begin != nullptr && begin->stream != no_id) {
        captures_[begin->graph] = {};
        capturing_[begin->stream] = begin->graph;
    } else if (const auto* destroyed = event.as<EventDestroy>()) {
        forget(destroyed->event);
    } else if (const auto* graph = event.as<GraphDestroy>()) {
        running_.forget(last_launch_event(graph->graph));
        graph_events_.erase(graph->graph);
    }
}

void StreamOrder::close(GraphId graph) {
    captures_.erase(graph);
    std::erase_if(capturing_, [&](const auto& member) { return member.second == graph; });
}

void StreamOrder::forget(std::int64_t event) {
    running_.forget(event);
    for (auto& [graph, clocks] : captures_) {
        if (clocks.knows(event)) {
            clocks.forget(event);
            std::erase(graph_events_[graph].recorded, event);
        }
    }
}

void StreamOrder::record(const EventRecord& record) {
    forget(record.event);
    if (const GraphId graph = capture_of(record.stream); graph != no_id) {
        captures_[graph].record(record.event, record.stream);
        graph_events_[graph].recorded.push_back(record.event);
    } else {
        running_.record(record.event, record.stream);
    }
}

void StreamOrder::wait(const EventWait& wait) {
    if (const GraphId source = capture_of_event(wait.event); source != no_id) {
        capturing_.try_emplace(wait.stream, source);
        captures_[source].wait(wait.stream, wait.event);
    } else if (const GraphId graph = capture_of(wait.stream); graph != no_id) {
        graph_events_[graph].awaited.push_back(wait.event);
    } else {
        running_.wait(wait.stream, wait.event);
    }
}

void StreamOrder::synchronize(const Synchronize& wait, const LogSymbols& names) {
    if (wait.scope == Synchronize::Scope::event) {
        running_.host_waits_for_event(wait.event);
    } else if (wait.scope == Synchronize::Scope::stream) {
        running_.host_waits_for_stream(wait.stream);
    } else {
        for (StreamId stream = 0; stream < std::ssize(names.streams) && wait.stream != no_id; ++stream) {
            if (names.streams[stream].device == names.streams[wait.stream].device) {
                running_.host_waits_for_stream(stream);
            }
        }
    }
}

void StreamOrder::replay(const Replay& replay, std::int64_t time) {
    const GraphEvents& events = graph_events_[replay.graph];
    running_.wait(replay.stream, last_launch_event(replay.graph));
    for (const std::int64_t event : events.awaited) {
        running_.wait(replay.stream, event);
    }
    running_.launch(replay.stream, time);
    running_.record(last_launch_event(replay.graph), replay.stream);
    for (const std::int64_t event : events.recorded) {
        running_.record(event, replay.stream);
    }
}

}  // namespace graphstep
