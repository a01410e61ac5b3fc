#pragma once

#include <unordered_map>

#include "core/import/event_parser.h"
#include "core/timeline/timeline.h"

namespace graphstep {

/// Decides which lane each event of a trace is on, and what the lanes are called.
class TraceLanes {
public:
    static constexpr std::size_t most_threads = 100'000;

    struct Thread {
        std::string pid;
        std::string tid;
        std::string name;
        std::int64_t sort_index = 0;
        bool runs_autograd = false;
        /// Its metadata was written by graphstep's own export, and says which lane it is.
        bool is_ours = false;
        LaneId lane = no_id;
        LaneId python_lane = no_id;
        /// That of the GPU work that was filed under it, for flows that end there.
        LaneId stream_lane = no_id;
    };

    explicit TraceLanes(Timeline& timeline);

    /// Throws `InputError` past the limit.
    Thread& thread_of(const TraceEvent& event);
    void take_metadata(const TraceEvent& event);
    LaneId own_lane(Thread& thread);
    LaneId lane_for(Thread& thread, const TraceEvent& event, SliceKind kind);
    /// Another stream of the same device.
    LaneId stream_beside(LaneId lane, std::int64_t stream);
    LaneId async_lane(const TraceEvent& event);
    /// Throws `InputError` past the limit.
    LaneId counter_lane(std::string_view pid, const std::string& name);

    /// Names the lanes, puts them in order, and leaves out those without rows.
    void finish(bool from_pytorch);

private:
    struct Process {
        std::string name;
        std::int64_t sort_index = 0;
    };

    Thread& thread_of(std::string_view pid, std::string_view tid);
    LaneId shared_lane(const Lane& lane);
    void declare(Thread& thread, const TraceEvent& event);
    std::string name_of_thread(const Thread& thread, bool from_pytorch, bool many_processes);

    Timeline& timeline_;
    std::unordered_map<std::string, Thread> threads_;
    std::map<std::string, Process, std::less<>> processes_;
    /// By section, kind, device, stream, and the name of one of ours that is no stream.
    std::map<std::tuple<SectionId, LaneKind, std::int64_t, std::int64_t, std::string>, LaneId> shared_;
    std::map<std::string, SectionId, std::less<>> our_sections_;
    /// By process.
    std::map<std::string, LaneId> collective_lanes_;
    /// By process and name.
    std::map<std::pair<std::string, std::string>, LaneId> counter_lanes_;
    std::string key_;
};

}  // namespace graphstep
