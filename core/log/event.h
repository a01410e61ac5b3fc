#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "core/base/interned.h"
#include "core/trace/kept_replay.h"

// What a process under `graphstep run` does, as its log holds it. No event has a tensor's elements.
namespace graphstep {

/// An index into `LogSymbols::streams`.
using StreamId = std::int32_t;
/// From 0, in the order of their captures.
using GraphId = std::int32_t;
/// From 1, and never used again. 0 stands for memory whose allocation is not in the log.
using AllocationId = std::int64_t;

struct StreamInfo {
    int device = 0;
    bool is_default = false;
    bool operator==(const StreamInfo&) const = default;
};

/// What events refer to by number.
struct LogSymbols {
    Symbols symbols;
    std::vector<StreamInfo> streams;
    std::vector<std::string> threads;
    bool operator==(const LogSymbols&) const = default;
};

/// A tensor with more is logged without its sizes and strides.
inline constexpr std::size_t most_logged_dims = 32;

/// From a tensor's first element to its last.
struct ByteRange {
    AllocationId allocation = 0;
    /// Within the allocation or, without one, the address.
    std::int64_t offset = 0;
    std::int64_t bytes = 0;
    /// Which of those bytes the tensor has. With `element_bytes` of 0, it has them all.
    int element_bytes = 0;
    InternedShape sizes;
    InternedShape strides;
    /// Its position among the op's arguments, or `no_id` for a result.
    int argument = no_id;
    /// A compiled kernel uses only some of those elements, and which is not known.
    bool is_selected = false;
    bool operator==(const ByteRange&) const = default;
};

/// The name of the op that stands for a change to pinned memory that was made through NumPy. It is logged
/// when the change is noticed, before the next copy from there.
inline constexpr const char* numpy_write_operator = "numpy";

struct OpLaunch {
    OperatorId operator_id = no_id;
    /// `no_id` for an op on the host.
    StreamId stream = no_id;
    /// Set if the op was captured, in which case it runs at each replay and not now.
    GraphId graph = no_id;
    std::vector<ByteRange> reads;
    std::vector<ByteRange> writes;
    bool is_pointwise = false;
    /// A bit for each dimension of its first tensor that it works along, as its `dim` argument says.
    std::int64_t dims = 0;
    /// For a compiled kernel, its other arguments: "xnumel=64, grid=[1, 1, 1]".
    std::string numbers;
    bool operator==(const OpLaunch&) const = default;
};

struct Allocate {
    AllocationId allocation = 0;
    std::uint64_t address = 0;
    std::int64_t bytes = 0;
    /// `no_id` for host memory.
    StreamId stream = no_id;
    /// The private pool, numbered from 1, or 0 for the default one.
    int pool = 0;
    bool operator==(const Allocate&) const = default;
};

struct Free {
    AllocationId allocation = 0;
    bool operator==(const Free&) const = default;
};

/// `Tensor.record_stream`.
struct RecordStream {
    AllocationId allocation = 0;
    StreamId stream = no_id;
    bool operator==(const RecordStream&) const = default;
};

/// CUDA events are numbered from 1, and a number is never used again.
struct EventRecord {
    std::int64_t event = 0;
    StreamId stream = no_id;
    bool operator==(const EventRecord&) const = default;
};

struct EventWait {
    std::int64_t event = 0;
    StreamId stream = no_id;
    bool operator==(const EventWait&) const = default;
};

/// The host waits.
struct Synchronize {
    enum class Scope { stream, event, device };
    Scope scope = Scope::stream;
    /// For a device, its default stream.
    StreamId stream = no_id;
    std::int64_t event = 0;
    bool operator==(const Synchronize&) const = default;
};

struct CaptureBegin {
    GraphId graph = no_id;
    StreamId stream = no_id;
    bool is_emulated = false;
    bool operator==(const CaptureBegin&) const = default;
};

/// Memory that a graph uses, and that is still allocated when its capture ends.
struct GraphMemory {
    AllocationId allocation = 0;
    /// Empty if the program has no name for it.
    std::string name;
    /// The first op of the capture that uses it, and that op's stack.
    OpId op = no_id;
    StackId stack = no_id;
    /// It was there before the capture.
    bool is_input = false;
    /// A replay leaves a result in it.
    bool is_output = false;
    /// The name of the weight whose gradient it holds, if it does.
    std::string gradient_of;
    AllocationId weight = 0;
    bool operator==(const GraphMemory&) const = default;
};

struct CaptureEnd {
    GraphId graph = no_id;
    /// What the process calls the capture's file until the command names it. Empty if it was not recorded.
    std::string file;
    std::string error;
    /// Its ops include one that CUDA refuses to capture.
    bool is_refused = false;
    std::vector<GraphMemory> memory;
    bool operator==(const CaptureEnd&) const = default;
};

/// The graph's `OpLaunch` events run again.
struct Replay {
    GraphId graph = no_id;
    StreamId stream = no_id;
    /// In an autograd function's backward pass, the graph that its forward pass replayed, and that event's
    /// number.
    GraphId forward_graph = no_id;
    std::int64_t forward_replay = 0;
    bool operator==(const Replay&) const = default;
};

enum class RangeKind { warm_up, capture, retrace, step };

/// Until the thread's next `RangeEnd`, its ops are also recorded whole, for a capture file.
struct RangeBegin {
    RangeKind kind = RangeKind::capture;
    std::string name;
    bool operator==(const RangeBegin&) const = default;
};

struct RangeEnd {
    RangeKind kind = RangeKind::capture;
    bool operator==(const RangeEnd&) const = default;
};

/// A variable that the captured code read no longer holds the tensor that it held then. The event's stack is
/// that of the assignment.
struct VariableRebound {
    GraphId graph = no_id;
    std::string name;
    AllocationId from = 0;
    /// 0 if it is not known.
    AllocationId to = 0;
    /// Both tensors have the same shape, dtype and kind of device.
    bool is_alike = false;
    /// A graph has captured the very view that the variable now holds.
    bool is_captured_view = false;
    bool operator==(const VariableRebound&) const = default;
};

/// An op reads a view of a graph's output, or a reference to it, that the program has kept.
struct OutputRead {
    GraphId graph = no_id;
    StackId taken_at = no_id;
    /// How many events came before it was taken.
    std::int64_t events_before = 0;
    bool operator==(const OutputRead&) const = default;
};

/// Logged when an optimizer's step is captured, and before a replay if the value has changed.
struct OptimizerSetting {
    GraphId graph = no_id;
    /// Counts the parameter groups of the graph's steps.
    int group = 0;
    std::string name;
    std::string value;
    bool operator==(const OptimizerSetting&) const = default;
};

/// Logged when a Nimble module is prepared, and before a call whose tensors are unlike the last one's.
struct ReplayArguments {
    GraphId graph = no_id;
    /// "float32[4, 8], int64[4]"
    std::string shapes;
    bool operator==(const ReplayArguments&) const = default;
};

/// The functions that the program has given to `torch.compile` are numbered from 0.
using FunctionId = std::int32_t;

/// Logged before the function's first call, with the stack of its definition.
struct CompiledFunction {
    FunctionId function = no_id;
    std::string name;
    /// Its mode or options ask for CUDA graphs.
    bool wants_graphs = false;
    bool operator==(const CompiledFunction&) const = default;
};

/// Says whose this thread's launches are, up to its next such event.
struct CompiledWork {
    enum class Phase {
        running,
        call,      ///< as `running`, and a call of the function begins
        backward,  ///< as `running`, and a part of its backward pass begins
        warm_up,
        copying_inputs,
    };
    /// `no_id` outside compiled functions, and while compiling.
    FunctionId function = no_id;
    Phase phase = Phase::running;
    bool operator==(const CompiledWork&) const = default;
};

/// Why `torch.compile` runs work outside a graph, or compiles or records it again.
struct CompileDecision {
    enum class Kind {
        skip,
        partition,
        graph_break,
        recompile,
        recompile_limit,
        rerecording,
        new_shape,
        pending_backward,  ///< an earlier call's graphs cannot be used again, as it awaits its backward pass
        unlisted_size,     ///< the program has asked for graphs of other sizes only
    };
    /// "The region of forward that begins on line 12"
    std::string region;
    std::string reason;
    Kind kind = Kind::skip;
    bool is_only_for_lack_of_gpu = false;
    FunctionId function = no_id;
    bool operator==(const CompileDecision&) const = default;
};

/// The capture that has just begun is one of cudagraph trees, which manages the memory in its pool.
struct CompiledRecording {
    GraphId graph = no_id;
    FunctionId function = no_id;
    /// The graph that runs before it in a step, or `no_id`.
    GraphId parent = no_id;
    /// "forward of step"
    std::string name;
    bool operator==(const CompiledRecording&) const = default;
};

/// An output of a compiled function is used after a later run has taken its memory back.
struct CompiledOutputUse {
    /// The graph that made it, or `no_id` for a warm-up.
    GraphId graph = no_id;
    /// The stacks of the two runs.
    StackId made_at = no_id;
    StackId overwritten_at = no_id;
    bool is_gradient = false;
    /// PyTorch raises here. Otherwise the values have changed silently.
    bool raises = false;
    /// The use is a backward pass, and the output was saved for that.
    bool is_saved = false;
    bool operator==(const CompiledOutputUse&) const = default;
};

/// The event's stack ends in the kernel's line.
struct OutOfBounds {
    std::string message;
    bool operator==(const OutOfBounds&) const = default;
};

/// The process ends with an exception that no capture holds.
struct UncaughtException {
    std::string type;
    std::string message;
    /// `no_id` outside a job.
    int rank = no_id;
    /// It is how a launcher tells of a rank's failure.
    bool is_from_launcher = false;
    bool operator==(const UncaughtException&) const = default;
};

/// A set of the groups of events below.
using EventGroups = unsigned;
namespace event_group {
inline constexpr EventGroups ops = 1;
inline constexpr EventGroups memory = 2;
inline constexpr EventGroups stream_order = 4;
inline constexpr EventGroups graphs = 8;
inline constexpr EventGroups python = 16;
inline constexpr EventGroups all = 31;
}  // namespace event_group

/// Something is not in the log.
struct Gap {
    enum class Cause {
        events_lost,  ///< the `missing` groups lack events
        unsupported,  ///< graphstep or its virtual GPU cannot follow what the program does here
        own_failure,  ///< graphstep's own code failed, in work that the verdict does not rest on
    };
    Cause cause = Cause::events_lost;
    EventGroups missing = 0;
    std::string message;
    std::string fix;
    bool operator==(const Gap&) const = default;
};

/// `torch.empty` or one of its kin has given memory that holds no values yet.
struct Uninitialized {
    AllocationId allocation = 0;
    std::int64_t bytes = 0;
    bool operator==(const Uninitialized&) const = default;
};

/// Code that is no op may write the memory: its address was taken.
struct UnseenWrite {
    AllocationId allocation = 0;
    bool operator==(const UnseenWrite&) const = default;
};

struct EventDestroy {
    std::int64_t event = 0;
    bool operator==(const EventDestroy&) const = default;
};

/// The graph was reset or destroyed.
struct GraphDestroy {
    GraphId graph = no_id;
    bool operator==(const GraphDestroy&) const = default;
};

/// A call has raised a CUDA error while a capture was under way.
struct CudaError {
    std::string message;
    bool operator==(const CudaError&) const = default;
};

/// The captured code read a Python value, which reached an op or decided a branch at the event's stack.
struct ValueRead {
    enum class Kind {
        plain,
        mode,      ///< a module's `training`
        hooks,     ///< how many hooks a module has
        advanced,  ///< a number that the captured code has also changed
        random,    ///< drawn on the host; `name` is its generator
    };
    GraphId graph = no_id;
    /// The same number in each capture that reads this variable, attribute or item.
    std::int64_t variable = 0;
    std::string name;
    std::string value;
    Kind kind = Kind::plain;
    bool decides_branch = false;
    bool operator==(const ValueRead&) const = default;
};

/// The value of a `ValueRead` is another than when it was last logged. Logged after the capture, and before
/// a replay.
struct ValueChanged {
    GraphId graph = no_id;
    std::int64_t variable = 0;
    std::string value;
    /// The code around the capture has taken back what it had set for it.
    bool is_restored = false;
    bool operator==(const ValueChanged&) const = default;
};

/// The captured code has changed what a later call would find.
struct StateChanged {
    enum class Kind {
        optimizer,       ///< it made an optimizer's state, `to`
        made,            ///< it put the tensor `to` where there was none
        carried,         ///< the same, in code that would compute that from itself in a later call
        set_up,          ///< it ran the lines up to `last_line`, and set a flag so that they do not run again
        rebound,         ///< it read the tensor `from`, and put `to` in its place
        made_by_lookup,  ///< as `made`, by a lookup that stores a default
    };
    GraphId graph = no_id;
    Kind kind = Kind::made;
    std::string name;
    AllocationId from = 0;
    AllocationId to = 0;
    int last_line = 0;
    /// It is a variable of the capturing function, and no attribute or item.
    bool is_variable = false;
    bool operator==(const StateChanged&) const = default;
};

/// The captured code has done on the host what no replay repeats.
struct CaptureCall {
    enum class Kind { seed, compile };
    GraphId graph = no_id;
    Kind kind = Kind::seed;
    bool operator==(const CaptureCall&) const = default;
};

struct GraphPort {
    /// The program's name for it.
    std::string name;
    /// "float32[8×16]"
    std::string shape;
    bool operator==(const GraphPort&) const = default;
};

/// Logged after a capture whose replays will be measured.
struct GraphPorts {
    GraphId graph = no_id;
    std::vector<GraphPort> inputs;
    /// By `plotted_outputs`.
    std::vector<GraphPort> outputs;
    bool operator==(const GraphPorts&) const = default;
};

/// Logged once a replay has ended, which on a GPU may be well after its `Replay`.
struct ReplayOutputs {
    GraphId graph = no_id;
    std::int64_t replay = 0;
    std::vector<OutputFigures> outputs;
    bool operator==(const ReplayOutputs&) const = default;
};

/// A replay has left a NaN or an infinity that earlier ones did not. The event's stack is that of `op`, or
/// else of the replay.
struct NonFiniteResult {
    enum class Origin {
        unknown,
        op,     ///< `op` made it
        input,  ///< `op` is the first to read it from `input`
    };
    GraphId graph = no_id;
    std::int64_t replay = 0;
    StackId replayed_at = no_id;
    /// The program's name for the tensor that shows it.
    std::string result;
    bool has_nans = false;
    Origin origin = Origin::unknown;
    OpId op = no_id;
    std::string op_name;
    bool is_backward = false;
    /// How many the op made, or the input held.
    std::int64_t nans = 0;
    std::int64_t infinities = 0;
    /// The op made NaN out of an infinity, which came in through `input` if that is set.
    bool is_from_infinity = false;
    std::string input;
    AllocationId allocation = 0;
    StackId written_at = no_id;
    /// Only gradients show it, in a graph that computes in float16.
    bool is_in_float16_gradients = false;
    bool operator==(const NonFiniteResult&) const = default;
};

/// A replay that should have been kept was not.
struct ReplayNotKept {
    GraphId graph = no_id;
    std::int64_t replay = 0;
    /// Why not.
    std::string message;
    bool operator==(const ReplayNotKept&) const = default;
};

struct ProcessEnd {
    bool operator==(const ProcessEnd&) const = default;
};

struct Event {
    using Detail = std::variant<OpLaunch, Allocate, Free, RecordStream, EventRecord, EventWait, Synchronize,
                                CaptureBegin, CaptureEnd, Replay, RangeBegin, RangeEnd, VariableRebound,
                                OutputRead, OptimizerSetting, ReplayArguments, CompileDecision,
                                UncaughtException, Gap, ProcessEnd, Uninitialized, UnseenWrite, EventDestroy,
                                GraphDestroy, CudaError, ValueRead, ValueChanged, StateChanged, CaptureCall,
                                CompiledFunction, CompiledWork, CompiledRecording, CompiledOutputUse,
                                OutOfBounds, GraphPorts, ReplayOutputs, NonFiniteResult, ReplayNotKept>;

    /// From 0. Events that were dropped keep their numbers.
    std::int64_t number = 0;
    /// Since the log began. No rule looks at it.
    std::int64_t time_ns = 0;
    /// An index into `LogSymbols::threads`, or `no_id`.
    int thread = no_id;
    StackId stack = no_id;
    Detail what;

    template <typename T>
    const T* as() const {
        return std::get_if<T>(&what);
    }
    bool operator==(const Event&) const = default;
};

}  // namespace graphstep
