#pragma once

#include <map>
#include <unordered_map>

#include "core/log/event.h"

namespace graphstep {

/// Vector clocks over streams. A piece of work's time is the number of its event.
class StreamClocks {
public:
    void launch(StreamId stream, std::int64_t time) { entry(streams_[stream], stream) = time; }
    void record(std::int64_t event, StreamId stream) { events_[event] = streams_[stream]; }
    void wait(StreamId stream, std::int64_t event);
    void host_waits_for_stream(StreamId stream) { merge(host_, streams_[stream]); }
    void host_waits_for_event(std::int64_t event);
    bool knows(std::int64_t event) const { return events_.contains(event); }
    void forget(std::int64_t event) { events_.erase(event); }

    /// Whether what `earlier` was given at `time` ends before anything that `later` is given from now on.
    /// A `later` of `no_id` is the host.
    bool is_before(StreamId earlier, std::int64_t time, StreamId later) const;

private:
    /// By stream, the time of the last work that is known to have ended, or -1.
    using Clock = std::vector<std::int64_t>;

    static std::int64_t& entry(Clock& clock, StreamId stream);
    static void merge(Clock& into, const Clock& other);

    std::map<StreamId, Clock> streams_;
    std::unordered_map<std::int64_t, Clock> events_;
    /// Everything that is launched later follows what the host has waited for, on whichever thread.
    Clock host_;
};

/// The order of a process's work: that which runs, and that inside each open capture.
class StreamOrder {
public:
    void take(const Event& event, const LogSymbols& names);

    /// Those of an open capture, or for `no_id` those of the work that runs.
    const StreamClocks& clocks(GraphId graph) const;
    /// The open capture that the stream has begun or joined, or `no_id`.
    GraphId capture_of(StreamId stream) const;
    /// The open capture in which the event was last recorded, or `no_id`.
    GraphId capture_of_event(std::int64_t event) const;
    /// Whether it was last recorded outside any capture.
    bool is_recorded_outside(std::int64_t event) const { return running_.knows(event); }
    /// After the rules have seen its `CaptureEnd`.
    void close(GraphId graph);

private:
    /// The events that tie a graph to other work, as `torch.cuda.Event(external=True)` does.
    struct GraphEvents {
        std::vector<std::int64_t> recorded;
        std::vector<std::int64_t> awaited;
    };

    void record(const EventRecord& record);
    void wait(const EventWait& wait);
    void synchronize(const Synchronize& wait, const LogSymbols& names);
    void replay(const Replay& replay, std::int64_t time);
    void forget(std::int64_t event);

    StreamClocks running_;
    std::map<GraphId, StreamClocks> captures_;
    std::map<StreamId, GraphId> capturing_;
    std::map<GraphId, GraphEvents> graph_events_;
};

}  // namespace graphstep
