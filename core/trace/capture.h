#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/trace/finding.h"
#include "core/trace/gpu_report.h"
#include "core/trace/kept_replay.h"
#include "core/trace/run.h"
#include "core/trace/symbols.h"
#include "core/trace/value_comparison.h"

namespace graphstep {

/// What made a capture. Only `check` names a target that graphstep can call again.
enum class RecordingSource {
    check,
    prepare,   ///< `graphstep.prepare`, or Nimble's
    module,    ///< a module's own calls, in a running program
    graph,     ///< a running program's CUDA graph capture
    step,      ///< one turn of the loop in a rank of a running job
    compile,   ///< a CUDA graph that `torch.compile` recorded in a running program
    function,  ///< a function's own calls, in a running program
    python,    ///< `graphstep.check`
};

/// The calls are the program's, which graphstep only watches.
inline bool is_programs_calls(RecordingSource made_by) {
    return made_by == RecordingSource::module || made_by == RecordingSource::function;
}

inline bool is_programs_graph(RecordingSource made_by) {
    return made_by == RecordingSource::graph || made_by == RecordingSource::compile;
}

/// Who is at the other end of a process's collectives.
enum class Peers {
    none,      ///< it had no process group
    real,      ///< the job's other processes
    supplied,  ///< nobody: graphstep gave it a group of one
    imitated,  ///< nobody: what its collectives received is made up
};

/// A process's place in a distributed job.
struct Membership {
    Peers peers = Peers::none;
    int rank = 0;
    int world_size = 1;
    std::string backend;
    /// The machine's name.
    std::string node;
    bool operator==(const Membership&) const = default;
};

/// The machine whose engine made a capture, when that was reached through ssh.
struct Remote {
    /// "user@box"; empty for this machine.
    std::string host;
    std::string python;
    /// The host's copy of the capture, which holds the tensors.
    std::string file;
    bool operator==(const Remote&) const = default;
};

/// What to check and how. A capture keeps it, so that the same check can be made again.
struct CheckOptions {
    std::string target;
    /// `FILE.py:FN`, which gives each run's arguments; empty for inputs drawn from the example.
    std::string inputs;
    /// The folder that `target` and `inputs` are relative to.
    std::string folder;
    /// "auto" takes CUDA where there is one. A capture says which it was: "cpu" or "cuda".
    std::string device = "auto";
    bool train = false;
    int warm_ups = 2;
    int retraces = 3;
    bool save_tensors = true;
    /// The longest that one call of the model may take; 0 for no limit.
    double timeout_s = 300;
    /// The most streams to schedule on; 0 for as many as the graph can use.
    int streams = 0;
    /// Whether to time eager calls and replays afterwards.
    bool timing = true;
    RecordingSource made_by = RecordingSource::check;
    /// Whether the virtual GPU may stand in for a missing one.
    bool allows_emulation = true;
    /// The GPU was the virtual one. Older captures have it with the device "cpu", which then posed as CUDA.
    bool emulated = false;
    /// With more than one rank, this one is imitated.
    int world_size = 1;
    int rank = 0;
    Remote remote;
    /// The file is deleted once it has been read, so it keeps input values even without `save_tensors`.
    bool is_scratch = false;
    /// As `--shape` gives them, for a target that is only a model.
    std::vector<std::string> shapes;
    /// "train" or "eval", if a program's calls in that mode of their module were checked.
    std::string mode;
    /// The user's own line that makes the calls, where that is known. Ops' stacks begin inside it.
    Frame called_at;
    bool operator==(const CheckOptions&) const = default;
};

/// Where a capture was made.
struct Environment {
    std::string graphstep;
    std::string python;
    std::string torch;
    std::string processor;
    int threads = 1;
    std::string default_dtype = "float32";
    bool deterministic = false;
    /// Empty on a CPU.
    std::string gpu;
    std::string cuda;
    /// PyTorch's switches that choose among CUDA kernels, by name.
    std::map<std::string, bool> cuda_settings;
    Membership job;
    bool operator==(const Environment&) const = default;
};

/// The outcome of replaying the capture on one run's inputs. The model is the reference.
struct ReplayCheck {
    int run = no_id;
    ValueComparison values;
    /// Outputs that are the same as at capture although the inputs are not.
    std::vector<std::string> unchanged_outputs;
    bool operator==(const ReplayCheck&) const = default;
};

/// A submodule that could be captured on its own, in a model that cannot.
struct ReplayablePart {
    std::string module;
    std::string type;
    int ops = 0;
    /// Its part of the captured call's time, from 0 to 1.
    double share = 0;
    bool operator==(const ReplayablePart&) const = default;
};

/// The lengths of several runs of one thing. There are none if it was not measured.
struct Spread {
    std::int64_t median_ns = 0;
    std::int64_t shortest_ns = 0;
    std::int64_t longest_ns = 0;
    int runs = 0;
    bool operator==(const Spread&) const = default;
};

/// Replays on several streams: a thread each on a CPU, and as one graph on a GPU.
struct StreamTiming {
    Spread time;
    /// By op that launches work, in the replay of median length. On a GPU, `GpuReport` has those instead.
    ChunkedVector<Interval> tasks;
    ChunkedVector<int> stream_of;
    /// How many the process could use.
    int cores = 0;
    /// Whether its outputs had the one-stream replay's values.
    bool equals_serial = false;
    bool operator==(const StreamTiming&) const = default;
};

/// The replay of median length among several that did nothing but time their ops.
struct ReplayTiming {
    /// On a GPU they come from CUPTI, and there are none without it.
    ChunkedVector<Interval> ops;
    std::int64_t duration_ns = 0;
    std::int64_t shortest_ns = 0;
    std::int64_t longest_ns = 0;
    int replays = 0;
    /// The model itself, with nothing watching.
    Spread eager;
    StreamTiming threaded;

    Spread spread() const { return {duration_ns, shortest_ns, longest_ns, replays}; }
    void set_spread(const Spread& time) {
        std::tie(duration_ns, shortest_ns, longest_ns, replays) =
            std::tie(time.median_ns, time.shortest_ns, time.longest_ns, time.runs);
    }
    bool operator==(const ReplayTiming&) const = default;
};

/// Why a recording ended before its last run had.
struct Failure {
    enum class Kind {
        exception,
        crash,
        timeout,
        killed,  ///< the process ended without a chance to save anything
    };

    Kind kind = Kind::exception;
    /// The exception's class.
    std::string type;
    /// The exception's text, or how the process ended.
    std::string message;
    std::vector<Frame> stack;
    /// The unfinished run, if the failure came during one.
    int run = no_id;
    /// The same call works when no capture is under way.
    bool only_under_capture = false;
    /// It was stopped before its time was up.
    bool is_short_of_memory = false;
    /// The CUDA capture error that the message quotes, or 0.
    int cuda_error = 0;
    bool operator==(const Failure&) const = default;
};

/// The lines around those that a capture points at, within their functions, by line number.
using SourceExcerpt = std::map<int, std::string>;

struct Capture {
    CheckOptions options;
    Environment environment;
    Symbols symbols;
    std::vector<Run> runs;
    /// The run to show and to replay: the one that failed if any did, else the capture.
    int main_run = no_id;
    Verdict verdict = Verdict::failed;
    std::vector<Finding> findings;
    /// Largest first.
    std::vector<ReplayablePart> replayable_parts;
    std::vector<ReplayCheck> replay_checks;
    /// Of the captured run.
    ReplayTiming replay_timing;
    std::map<std::string, SourceExcerpt> sources;
    GpuReport gpu;
    std::optional<Failure> failure;
    /// The name of the log, in the same folder, that holds the blobs. Empty if the capture's own file does.
    std::string tensor_log;
    /// In order. Only a running program's graph has any.
    std::vector<KeptReplay> kept_replays;

    bool on_gpu() const { return options.device == "cuda"; }
    /// An empty run if the model failed before any began.
    const Run& main() const;
    /// The index of the captured run, or `no_id` if the check ended before it.
    int captured_run() const;
    /// Null if that replay was not kept.
    const KeptReplay* kept_replay(std::int64_t number) const;
    bool operator==(const Capture&) const = default;
};

}  // namespace graphstep
