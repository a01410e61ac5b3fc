#pragma once

#include <filesystem>
#include <optional>

#include "core/protocol/framing.h"
#include "core/protocol/provenance_messages.h"
#include "core/protocol/scenario.h"
#include "core/protocol/search_messages.h"

// Everything that an engine can be asked. Each request names its `kind` in the protocol and the type of its
// `Result`, so the compiler checks both ends. docs/protocol.md describes them.
namespace graphstep {

struct NoResult {};

struct DoctorResult {
    Environment environment;
    /// By part of the engine: why it does not work, or an empty text. A part that was not tried is absent.
    std::map<std::string, std::string> problems;

    struct HostCopies {
        std::string folder;
        std::int64_t captures = 0;
        std::int64_t bytes = 0;
    };
    /// Only a host adds this.
    std::optional<HostCopies> copies;
};

struct DoctorRequest {
    static constexpr std::string_view kind = "doctor";
    using Result = DoctorResult;
};

struct CheckRequest {
    static constexpr std::string_view kind = "check";
    using Result = NoResult;
    CheckOptions options;
    /// An empty file, which receives the capture.
    std::string file;
};

struct OpenResult {
    /// The capture is a GPU's, and the CPU's kernels will replay it.
    bool on_virtual_gpu = false;
};

struct OpenRequest {
    static constexpr std::string_view kind = "open";
    using Result = OpenResult;
    std::string file;
    /// Modules or .py files that register custom ops.
    std::vector<std::string> imports;
    /// The kept replay whose tensors to load in place of the capture's, or 0.
    std::int64_t kept_replay = 0;
};

struct CompareRequest {
    static constexpr std::string_view kind = "compare";
    using Result = ValueComparison;
    std::string left;
    std::string right;
    std::vector<std::string> imports;
    /// As in `Scenario`.
    bool runs_kernels = false;
    /// If either names a kept replay, each side has its own inputs. Otherwise both have the left one's.
    std::int64_t left_replay = 0;
    std::int64_t right_replay = 0;
};

// The rest are about the open capture, and are sent in an `InScenario`.

/// Only finds out whether the engine accepts the scenario.
struct TryScenarioRequest {
    static constexpr std::string_view kind = "try_scenario";
    using Result = NoResult;
};

/// What the engine holds and has done so far.
struct Effort {
    std::int64_t checkpoints = 0;
    std::int64_t checkpoint_bytes = 0;
    std::int64_t ops_run = 0;
};

struct StatisticsResult {
    TensorStatistics statistics;
    Effort effort;
    /// Why a CUDA graph's values may not be right at this node.
    std::string warning;
};

struct StatisticsRequest {
    static constexpr std::string_view kind = "statistics";
    using Result = StatisticsResult;
    TensorQuery query;
};

struct CellsRequest {
    static constexpr std::string_view kind = "cells";
    using Result = Cells;
    TensorQuery query;
    CellWindow window;
};

struct HistogramRequest {
    static constexpr std::string_view kind = "histogram";
    using Result = Histogram;
    TensorQuery query;
};

/// It travels as the message's payload.
struct Picture {
    std::string levels;
};

struct PictureRequest {
    static constexpr std::string_view kind = "picture";
    using Result = Picture;
    TensorQuery query;
    PictureSpec picture;
};

struct WatchedValue {
    TensorStatistics statistics;
    /// Set if there are no statistics.
    std::optional<std::string> error;
};

struct WatchRequest {
    static constexpr std::string_view kind = "watch";
    using Result = std::vector<WatchedValue>;
    std::vector<TensorQuery> queries;
};

struct HistoryRequest {
    static constexpr std::string_view kind = "history";
    using Result = ElementHistory;
    TensorQuery query;
    std::vector<std::int64_t> index;
};

struct ProvenanceRequest {
    static constexpr std::string_view kind = "provenance";
    using Result = Provenance;
    TensorQuery query;
    std::vector<std::int64_t> index;
    /// If set, the walk begins in this kept replay, and not in the query's.
    std::int64_t kept_replay = 0;
};

struct Evaluation {
    /// As Python prints it, or else why there is no value.
    std::string text;
    bool has_failed = false;
    /// Set if the value is a tensor or a number.
    std::optional<TensorStatistics> statistics;
};

/// Evaluates Python expressions that the user has typed, once `op` has run.
struct EvaluateRequest {
    static constexpr std::string_view kind = "evaluate";
    using Result = std::vector<Evaluation>;
    std::vector<std::string> expressions;
    int replay = 0;
    OpId op = 0;
    /// As `Variables::find` takes it.
    int frame = no_id;
};

struct ContinueRequest {
    static constexpr std::string_view kind = "continue";
    using Result = Stop;
    BreakpointSearch search;
};

struct FirstNanRequest {
    static constexpr std::string_view kind = "first_nan";
    using Result = Stop;
};

struct FirstMismatchRequest {
    static constexpr std::string_view kind = "first_mismatch";
    using Result = Stop;
    /// Without one, each dtype has its own.
    std::optional<double> tolerance;
};

struct ReplayResult {
    std::int64_t ops = 0;
    std::int64_t tensors = 0;
    int streams = 1;
    bool on_virtual_gpu = false;
    std::string warning;
    /// What had to change for the tensors to fit the file's format.
    std::string note;
};

/// Serves `graphstep replay`: runs to the last of the scenario's replays, and writes its results.
struct ReplayRequest {
    static constexpr std::string_view kind = "replay";
    using Result = ReplayResult;
    /// As `--until` gives it; empty for the end.
    std::string until;
    /// 0 for as many as the graph can use.
    int streams = 1;
    /// The file to write, and the name that it will get, whose extension chooses the format.
    std::string staged;
    std::string name;
};

struct WriteResult {
    /// As in `ReplayResult`.
    std::string note;
};

struct SaveRequest {
    static constexpr std::string_view kind = "save";
    using Result = WriteResult;
    TensorQuery query;
    /// The tensor's name inside the file.
    std::string key;
    std::string staged;
    std::string name;
};

/// Writes a Python script that reproduces one op.
struct ScriptRequest {
    static constexpr std::string_view kind = "script";
    using Result = WriteResult;
    /// Just before the op.
    ReplayPosition replay_position;
    std::string staged;
};

struct GraphNodes {
    std::vector<CudaNode> nodes;
};

struct NodesRequest {
    static constexpr std::string_view kind = "nodes";
    using Result = GraphNodes;
    int replay = 0;
    int streams = 1;
};

/// Launches the first `nodes` nodes of the CUDA graph, to see whether they fault.
struct LaunchRequest {
    static constexpr std::string_view kind = "launch";
    using Result = NoResult;
    int replay = 0;
    int streams = 1;
    int nodes = 0;
};

/// An op that cost an earlier engine its GPU, and that this one must stop short of.
struct KnownFault {
    int replay = 0;
    OpId op = no_id;
    std::string message;
};

template <typename Request>
struct InScenario {
    static constexpr std::string_view kind = Request::kind;
    using Result = Request::Result;
    Request request;
    Scenario scenario;
    std::optional<KnownFault> known_fault;
};

using AnyRequest =
    std::variant<DoctorRequest, CheckRequest, OpenRequest, CompareRequest, InScenario<TryScenarioRequest>,
                 InScenario<StatisticsRequest>, InScenario<CellsRequest>, InScenario<HistogramRequest>,
                 InScenario<PictureRequest>, InScenario<WatchRequest>, InScenario<HistoryRequest>,
                 InScenario<ContinueRequest>, InScenario<FirstNanRequest>, InScenario<FirstMismatchRequest>,
                 InScenario<ReplayRequest>, InScenario<SaveRequest>, InScenario<ScriptRequest>,
                 InScenario<NodesRequest>, InScenario<LaunchRequest>, InScenario<ProvenanceRequest>,
                 InScenario<EvaluateRequest>>;

Json parameters_of(const AnyRequest& request);
/// Throws `InputError` for an unknown kind, and `Json::exception` for parameters of the wrong type.
AnyRequest decode_request(std::string_view kind, const Json& parameters);

/// What an engine adds to an error's text.
struct ErrorDetails {
    enum class Cause { none, shape, raised, capture };
    /// Unless it is `none`, the op below could not be replayed. `ReplayError` explains the causes.
    Cause cause = Cause::none;
    std::optional<int> replay;
    OpId op = no_id;
    /// The sticky CUDA error for which the engine is exiting.
    std::optional<int> gpu_fault;
    /// The request itself was done before that was noticed.
    bool finished = false;
};

NLOHMANN_JSON_SERIALIZE_ENUM(ErrorDetails::Cause, {{ErrorDetails::Cause::none, nullptr},
                                                   {ErrorDetails::Cause::shape, "shape"},
                                                   {ErrorDetails::Cause::raised, "raised"},
                                                   {ErrorDetails::Cause::capture, "capture"}})
GRAPHSTEP_DECLARE_JSON(ErrorDetails);
GRAPHSTEP_DECLARE_JSON(DoctorResult::HostCopies);
GRAPHSTEP_DECLARE_JSON(DoctorResult);
GRAPHSTEP_DECLARE_JSON(OpenResult);
GRAPHSTEP_DECLARE_JSON(StatisticsResult);
GRAPHSTEP_DECLARE_JSON(WatchedValue);
GRAPHSTEP_DECLARE_JSON(ReplayResult);
GRAPHSTEP_DECLARE_JSON(WriteResult);
GRAPHSTEP_DECLARE_JSON(GraphNodes);
GRAPHSTEP_DECLARE_JSON(Evaluation);

template <typename Result>
Message encode_result(const Result& result) {
    if constexpr (std::same_as<Result, NoResult>) {
        return {Json::object()};
    } else if constexpr (std::same_as<Result, Picture>) {
        return {Json::object(), result.levels};
    } else {
        return {result};
    }
}

template <typename Result>
Result decode_result(const Message& message) {
    if constexpr (std::same_as<Result, NoResult>) {
        return {};
    } else if constexpr (std::same_as<Result, Picture>) {
        return {message.payload};
    } else {
        return message.body.get<Result>();
    }
}

}  // namespace graphstep
