#include "core/import/trace_lanes.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/timeline/assembly.h"
#include "core/timeline/chrome_trace.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

constexpr std::int64_t no_stream_as_unsigned = 4294967295;
/// No trace can use it, so it keeps a process's async events apart from its threads.
constexpr std::string_view async_tid = "\x01";

/// An argument with its escapes undone.
std::string text_argument(const TraceEvent& event, std::string_view key) {
    const std::string raw(event.argument(key));
    const Json text = Json::parse('"' + raw + '"', nullptr, false);
    return std::string(trimmed(text.is_string() ? text.get<std::string>() : raw));
}

/// Of 7, "7" or "stream 7".
std::optional<std::int64_t> last_number(std::string_view text) {
    return whole_number(text.substr(text.rfind(' ') + 1));
}

}  // namespace

TraceLanes::TraceLanes(Timeline& timeline) : timeline_(timeline) {
    timeline.sections.emplace_back();
}

TraceLanes::Thread& TraceLanes::thread_of(const TraceEvent& event) {
    return thread_of(event.pid, event.tid);
}

TraceLanes::Thread& TraceLanes::thread_of(std::string_view pid, std::string_view tid) {
    const auto [entry, is_new] = threads_.try_emplace(key_.assign(pid).append(1, '\0').append(tid));
    if (is_new) {
        entry->second = {std::string(pid), std::string(tid)};
    }
    if (std::max(threads_.size(), timeline_.lanes.size()) > most_threads) {
        throw InputError("{} has more than the limit of {}", timeline_.title,
                         count_text(most_threads, "thread or stream", "threads and streams"));
    }
    return entry->second;
}

void TraceLanes::take_metadata(const TraceEvent& event) {
    Thread& thread = thread_of(event);
    const std::int64_t sort_index = whole_number(event.argument("sort_index")).value_or(0);
    if (event.name == "process_name") {
        processes_[thread.pid].name = text_argument(event, "name");
    } else if (event.name == "process_sort_index") {
        processes_[thread.pid].sort_index = sort_index;
    } else if (event.name == "thread_sort_index") {
        thread.sort_index = sort_index;
    } else if (event.name == "thread_name" && !event.argument("graphstep_section").empty()) {
        declare(thread, event);
    } else if (event.name == "thread_name" && thread.name.empty()) {
        thread.name = text_argument(event, "name");
    }
}

void TraceLanes::declare(Thread& thread, const TraceEvent& event) {
    const auto [section, is_new] = our_sections_.try_emplace(std::string(event.argument("graphstep_section")),
                                                             static_cast<SectionId>(our_sections_.size()));
    if (is_new) {
        timeline_.sections.resize(our_sections_.size());
        timeline_.sections.back().name = text_argument(event, "graphstep_heading");
        timeline_.sections.back().method = text_argument(event, "graphstep_method");
    }
    const auto kind = std::ranges::find(lane_kind_names, event.argument("graphstep_kind"));
    thread.is_ours = true;
    thread.lane = shared_lane({section->second, text_argument(event, "graphstep_lane"),
                               kind == lane_kind_names.end() || *kind == "counter"
                                   ? LaneKind::host
                                   : static_cast<LaneKind>(kind - lane_kind_names.begin()),
                               whole_number(event.argument("device")).value_or(0),
                               whole_number(event.argument("stream")).value_or(no_id)});
}

LaneId TraceLanes::shared_lane(const Lane& lane) {
    const auto [entry, is_new] = shared_.try_emplace(
        {lane.section, lane.kind, lane.device, lane.stream, lane.stream == no_id ? lane.name : ""});
    if (is_new) {
        entry->second = add_lane(timeline_, lane);
    }
    return entry->second;
}

LaneId TraceLanes::own_lane(Thread& thread) {
    return thread.lane = thread.lane == no_id ? add_lane(timeline_, {}) : thread.lane;
}

LaneId TraceLanes::lane_for(Thread& thread, const TraceEvent& event, SliceKind kind) {
    if (thread.is_ours) {
        return thread.lane;
    }
    if (event.category == "Trace" || (kind == SliceKind::instant && event.scope == "g")) {
        return shared_lane({0, "whole trace", LaneKind::bookkeeping});
    }
    if (is_gpu_work(kind) || event.category == "cuda_sync" || event.category == "gpu_user_annotation") {
        const std::int64_t device =
            whole_number(event.argument("device")).value_or(last_number(event.pid).value_or(0));
        const std::int64_t stream =
            whole_number(event.argument("stream")).value_or(last_number(event.tid).value_or(0));
        if (kind == SliceKind::sync && (stream == no_id || stream == no_stream_as_unsigned)) {
            return shared_lane({0, {}, LaneKind::syncs, device});
        }
        return thread.stream_lane = shared_lane({0, {}, LaneKind::stream, device, stream});
    }
    // Gloo gives each to whichever of its threads is free.
    if (kind == SliceKind::host_collective) {
        const auto [entry, is_new] = collective_lanes_.try_emplace(thread.pid);
        if (is_new) {
            entry->second = add_lane(timeline_, {0, "collectives", LaneKind::collectives});
        }
        return entry->second;
    }
    if (kind == SliceKind::python) {
        return thread.python_lane = thread.python_lane == no_id
                                        ? add_lane(timeline_, {0, {}, LaneKind::python})
                                        : thread.python_lane;
    }
    thread.runs_autograd = thread.runs_autograd || event.name.starts_with("autograd::engine") ||
                           event.name == "torch::autograd::AccumulateGrad";
    return own_lane(thread);
}

LaneId TraceLanes::stream_beside(LaneId lane, std::int64_t stream) {
    return shared_lane(
        {timeline_.lanes[lane].section, {}, LaneKind::stream, timeline_.lanes[lane].device, stream});
}

LaneId TraceLanes::async_lane(const TraceEvent& event) {
    Thread& thread = thread_of(event);
    return own_lane(thread.is_ours ? thread : thread_of(event.pid, async_tid));
}

LaneId TraceLanes::counter_lane(std::string_view pid, const std::string& name) {
    thread_of(pid, {});
    const auto [entry, is_new] = counter_lanes_.try_emplace({std::string(pid), name});
    if (is_new) {
        entry->second = add_lane(timeline_, {0, name, LaneKind::counter});
    }
    return entry->second;
}

std::string TraceLanes::name_of_thread(const Thread& thread, bool from_pytorch, bool many_processes) {
    std::string name = thread.tid == async_tid                    ? "async"
                       : from_pytorch && thread.tid == thread.pid ? "main thread"
                       : from_pytorch && thread.runs_autograd     ? "autograd thread"
                       : !thread.name.empty()                     ? thread.name
                       : thread.tid.empty() || whole_number(thread.tid)
                           ? std::string(trimmed("thread " + thread.tid))
                           : thread.tid;
    const std::string& process = processes_[thread.pid].name;
    return !many_processes
               ? name
               : fmt::format("{}: {}", process.empty() || from_pytorch ? thread.pid : process, name);
}

void TraceLanes::finish(bool from_pytorch) {
    const auto is_used = [&](LaneId lane) { return lane != no_id && !timeline_.lanes[lane].rows.empty(); };
    std::set<std::string_view> pids;
    std::set<std::int64_t> devices;
    for (const auto& [key, thread] : threads_) {
        if (is_used(thread.lane) || is_used(thread.python_lane)) {
            pids.insert(thread.pid);
        }
    }
    for (const Lane& lane : timeline_.lanes) {
        if (lane.kind == LaneKind::stream) {
            devices.insert(lane.device);
        }
    }
    // Threads first, then each device's streams, then Python's tall stacks.
    using Place = std::tuple<int, std::int64_t, std::string, int, std::int64_t, std::int64_t>;
    std::vector<Place> places(timeline_.lanes.size());
    for (LaneId id = 0; id < std::ssize(timeline_.lanes); ++id) {
        Lane& lane = timeline_.lanes[id];
        const std::string device = devices.size() > 1 ? fmt::format("GPU {} ", lane.device) : "";
        if (lane.name.empty() && (lane.kind == LaneKind::stream || lane.kind == LaneKind::syncs)) {
            lane.name =
                device + (lane.kind == LaneKind::stream ? fmt::format("stream {}", lane.stream) : "syncs");
        }
        places[id] = {lane.kind == LaneKind::bookkeeping ? 3 : 1,
                      lane.kind == LaneKind::counter ? std::numeric_limits<std::int64_t>::max() : lane.device,
                      {},
                      static_cast<int>(lane.kind),
                      lane.stream,
                      id};
    }
    for (const auto& [key, thread] : threads_) {
        for (const LaneId lane : {thread.lane, thread.python_lane}) {
            if (is_used(lane) && !thread.is_ours) {
                const bool is_python = lane == thread.python_lane;
                timeline_.lanes[lane].name =
                    name_of_thread(thread, from_pytorch, pids.size() > 1) + (is_python ? ", Python" : "");
                places[lane] = {is_python ? 2 : 0,
                                processes_[thread.pid].sort_index,
                                thread.pid,
                                thread.tid == thread.pid ? 0
                                : thread.runs_autograd   ? 1
                                                         : 2,
                                from_pytorch ? 0 : thread.sort_index,
                                lane};
            }
        }
    }
    for (const auto& [key, lane] : counter_lanes_) {
        if (key.first != counter_lanes_.begin()->first.first ||
            key.first != counter_lanes_.rbegin()->first.first) {
            const std::string& process = processes_[key.first].name;
            timeline_.lanes[lane].name.insert(0, (process.empty() ? key.first : process) + ": ");
        }
    }
    for (Section& section : timeline_.sections) {
        std::erase_if(section.lanes, std::not_fn(is_used));
        if (our_sections_.empty()) {
            std::ranges::sort(section.lanes, {}, [&](LaneId lane) -> const Place& { return places[lane]; });
        }
    }
}

}  // namespace graphstep
