#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "core/log/event_file.h"

namespace graphstep {

/// What the window draws of one process's log. A position in it counts the ops launched or captured so far,
/// with a replay as the ops of its graph. By the clock, compiling and capturing would leave no room for the
/// replays.
struct ProgramActivity {
    struct Span {
        std::int64_t begin = 0;
        std::int64_t end = 0;
    };
    struct Launch {
        std::int64_t position = 0;
        /// Since the log began.
        std::int64_t time_ns = 0;
        StreamId stream = no_id;
    };
    struct Graph {
        /// `ReportedCapture::id`.
        std::string id;
        Span capture;
        StreamId stream = no_id;
        /// At least 1.
        std::int64_t ops = 1;
        /// The private pools that its capture allocated from.
        std::set<int> pools;
        std::vector<GraphPort> inputs;
        std::vector<GraphPort> outputs;
        std::vector<Launch> replays;
        /// By replay and then by output. A replay that was not measured has no range.
        std::vector<OutputFigures> figures;

        std::int64_t measured_replays() const {
            return outputs.empty() ? 0 : std::ssize(figures) / std::ssize(outputs);
        }
        /// `replay` is from 1.
        const OutputFigures& figures_of(std::int64_t replay, std::size_t output) const {
            return figures[(replay - 1) * outputs.size() + output];
        }
    };

    std::vector<StreamInfo> streams;
    /// By stream, its stretches of eager ops.
    std::map<StreamId, std::vector<Span>> eager_ops;
    std::map<GraphId, Graph> graphs;
    /// Of every so many events, by number.
    std::map<std::int64_t, std::int64_t> event_positions;
    std::int64_t end = 0;
    /// Some events were not stored.
    bool has_gap = false;

    /// Null if the log has no such capture.
    const Graph* graph_with_id(const std::string& id) const;
    /// Nearly.
    std::int64_t position_of_event(std::int64_t number) const;
};

/// Follows a log as it grows.
class ProgramActivityReader {
public:
    explicit ProgramActivityReader(std::filesystem::path log) : events_(std::move(log)) {}

    /// Returns whether there was anything new. Throws `InputError`.
    bool read_more();
    const ProgramActivity& activity() const { return activity_; }

private:
    void take(const Event& event);
    void take_outputs(const ReplayOutputs& replay);

    EventReader events_;
    ProgramActivity activity_;
    std::set<GraphId> capturing_;
};

}  // namespace graphstep
