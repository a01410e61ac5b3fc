#pragma once

#include <string>
#include <vector>

#include "core/trace/run.h"
#include "core/trace/symbols.h"

// The replays that a running program made of its graph, and that can be run again.
namespace graphstep {

/// Of one output after one replay. The range is NaN if the output has a NaN, or if no values are stored.
struct OutputFigures {
    double minimum = 0;
    double maximum = 0;
    std::int64_t nans = 0;

    bool has_infinity() const;
    /// Two NaNs are equal.
    bool operator==(const OutputFigures& other) const;
};

/// "from -1.5 to 2", "3 NaNs"
std::string figures_text(const OutputFigures& figures);

/// The outputs whose figures are logged at each replay: the first few of the graph's results, and of the
/// inputs that it writes.
std::vector<Port> plotted_outputs(const Run& run);

struct KeptReplay {
    /// The first that applies.
    enum class Reason { non_finite, finding, requested, last };

    /// Among its graph's replays, from 1.
    std::int64_t number = 0;
    Reason reason = Reason::last;
    /// The blob key of its `ReplayStart`. It is empty in a copy whose tensors are on a host.
    std::string start;
    /// By `plotted_outputs`: what the program got.
    std::vector<OutputFigures> outputs;
    bool operator==(const KeptReplay&) const = default;
};

/// "the last", "a new NaN or infinity"
std::string_view reason_text(KeptReplay::Reason reason);

/// What one storage held when a replay began.
struct StartingValue {
    StorageId storage = no_id;
    std::string blob;
    /// The program's line that wrote it last, if that is known.
    Frame written_at;
    /// If that line replayed this same graph, the number of that replay.
    std::int64_t written_by_replay = 0;
    bool operator==(const StartingValue&) const = default;
};

/// What it lacks is as the capture has it.
struct ReplayStart {
    std::vector<StartingValue> memory;
    /// Blob keys, by entry of `Run::generators`.
    std::vector<std::string> generators;
    bool operator==(const ReplayStart&) const = default;
};

/// The value of `--keep-replays`: "7,100-110", "all", "none", or empty for the default ones alone.
class ReplaySelection {
public:
    /// Throws `InputError`.
    explicit ReplaySelection(std::string_view text);

    bool names(std::int64_t replay) const;
    /// Not even the default ones are kept.
    bool is_none() const { return is_none_; }

private:
    std::vector<std::pair<std::int64_t, std::int64_t>> ranges_;
    bool is_none_ = false;
};

/// In a run's private folder. Each byte that is appended to it asks for the next replay of every graph.
inline constexpr const char* keep_requests_name = "keep-requests";

}  // namespace graphstep
