#pragma once

#include <deque>

#include "core/engine/keep/output_meter.h"
#include "core/engine/keep/start_copies.h"

namespace graphstep {

/// Copies what each replay of a program's graphs begins with, measures what it leaves, and stores the replays
/// that are worth debugging. Whether one is, is decided at the graph's next replay at the latest, so the host
/// can run a replay ahead of the GPU. Any thread may use it, without the GIL, and nothing throws.
class ReplayKeeper {
public:
    /// `requests` is the run's file of `keep_requests_name`.
    ReplayKeeper(ProcessLog& log, ReplaySelection selection, std::filesystem::path requests);

    /// Once the end of its capture is logged. `file` is its `CaptureEnd::file`.
    void add_graph(GraphId id, std::string file, std::shared_ptr<const CapturedGraph> graph);
    /// It does no work, since a finalizer may call it in the midst of anything.
    void remove_graph(GraphId id);
    /// Before the replay is logged, and after it has been launched.
    void before_replay(GraphId id);
    void after_replay(GraphId id);
    /// Keeps each graph's last replay.
    void finish();

private:
    struct Graph {
        Graph(GraphId graph, std::string capture_file, std::shared_ptr<const CapturedGraph> ops,
              CopyPool& pool, ProcessLog& log);

        GraphId id;
        std::string file;
        std::shared_ptr<const CapturedGraph> captured;
        StartCopies start;
        OutputMeter meter;
        /// Why none of its replays can be kept, if so.
        std::string obstacle;
        /// By port of the meter, the most NaNs and whether any infinity has been seen.
        std::vector<std::pair<std::int64_t, bool>> seen;
        int searches = 0;
        bool has_reported_non_finite = false;
        std::uintmax_t requests_seen = 0;
        std::set<std::string> told_problems;

        struct Replay {
            std::int64_t number = 0;
            StackId stack = no_id;
            StreamHandle own_stream = nullptr;
            /// Why `start` does not hold what it began with, if so.
            std::string problem;
            bool is_requested = false;
            bool can_be_measured = false;
            /// Its figures have been launched, and not read.
            bool is_pending = false;
            bool is_non_finite = false;
            /// It is kept, or has been found impossible to keep.
            bool is_decided = false;
            std::vector<OutputFigures> outputs;
        };
        Replay latest;
    };

    std::shared_ptr<Graph> find(GraphId id);
    StreamHandle own_stream(const Graph& graph);
    void begin_replay(Graph& graph);
    /// Reads the figures of the replays that have ended, in the order of their launches.
    void read_finished();
    void read_figures(Graph& graph);
    std::vector<Port> newly_non_finite(Graph& graph, const std::vector<OutputFigures>& figures);
    void report_non_finite(Graph& graph, const std::vector<Port>& ports);
    void keep_if_wanted(Graph& graph, bool is_last);
    void keep(Graph& graph, KeptReplay::Reason reason);
    /// Waits for its latest replay, without holding the mutex.
    void wait_for(Graph& graph);
    void finish_removed_graphs();

    ProcessLog& log_;
    const ReplaySelection selection_;
    const std::filesystem::path requests_;

    std::mutex removed_mutex_;
    std::vector<GraphId> removed_;

    std::mutex mutex_;
    CopyPool pool_;
    std::map<GraphId, std::shared_ptr<Graph>> graphs_;
    std::deque<std::shared_ptr<Graph>> pending_;
    std::vector<std::shared_ptr<Graph>> retired_;
    /// By device and stream of the program's, so that no two of those come to wait for each other.
    std::map<std::pair<int, StreamHandle>, StreamHandle> own_streams_;
};

}  // namespace graphstep
