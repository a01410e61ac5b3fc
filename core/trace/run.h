#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/chunked_vector.h"
#include "core/base/id_list.h"
#include "core/trace/argument.h"

namespace graphstep {

enum class StorageOrigin {
    created,   ///< by an op of this run
    input,     ///< passed to the call
    state,     ///< there before the call: weights, buffers, caches
    constant,  ///< filled from Python or NumPy data during the call
    received,  ///< what a collective delivered, kept so that the run replays without its peers
};

/// A block of memory. Dependencies between ops are reads and writes of these.
struct Storage {
    StorageOrigin origin = StorageOrigin::created;
    /// The same in every run that touches this memory. It may be 0 for memory that one run makes and frees.
    std::int64_t identity = 0;
    std::int64_t bytes = 0;
    /// The op that created it or, for other origins, that first used it.
    OpId first_op = no_id;
    /// Holds one sparse, nested or otherwise unstrided tensor, whose bytes cannot be addressed.
    bool opaque = false;
    /// Whether it would be host memory if the model ran on a GPU.
    bool on_host = false;
    /// "layer1.0.conv1.weight", where the model has a name for it.
    InternedString name;
    /// The key of its bytes at the start of the run, if they are in the capture file.
    InternedString blob;
    bool operator==(const Storage&) const = default;
};

/// A view of a storage. It has no values of its own: they depend on how far the run has got.
struct Tensor {
    StorageId storage = no_id;
    InternedString dtype;
    std::int64_t offset = 0;
    InternedShape sizes;
    InternedShape strides;
    bool conjugate = false;
    bool negative = false;

    std::int64_t element_count() const;
    bool operator==(const Tensor&) const = default;
};

enum class OpKind {
    work,        ///< launches something
    view,        ///< only describes existing memory anew
    allocation,  ///< returns memory with no defined contents
};

/// Settings that were in force around an op and can change what its kernel does.
struct OpModes {
    bool grad_enabled = false;
    bool onednn_enabled = true;
    /// The autocast dtype, if ops called from inside the kernel would be cast.
    InternedString autocast;
    bool operator==(const OpModes&) const = default;
};

struct Interval {
    std::int64_t start_ns = 0;
    std::int64_t duration_ns = 0;

    std::int64_t end_ns() const { return start_ns + duration_ns; }
    bool operator==(const Interval&) const = default;
};

struct Op {
    OperatorId operator_id = no_id;
    OpKind kind = OpKind::work;
    Argument::List arguments;
    Argument::List results;
    IdList reads;
    /// Includes the storages that the op creates. Both lists are sorted.
    IdList writes;
    StackId stack = no_id;
    /// The innermost module call. A backward op has that of its forward op.
    CallId call = no_id;
    bool backward = false;
    OpId forward_op = no_id;
    /// The entry of `Run::generators` that it draws from, if it is random.
    std::int32_t generator = no_id;
    /// Part of a check that only the CPU version of the enclosing PyTorch function makes.
    bool cpu_only = false;
    /// False for an op that raised, crashed or hung.
    bool finished = false;
    OpModes modes;
    bool operator==(const Op&) const = default;
};

/// One call of a module, covering the ops from `first_op` up to but excluding `end_op`.
struct ModuleCall {
    CallId parent = no_id;
    ModuleId module = no_id;
    OpId first_op = 0;
    OpId end_op = 0;
    IdList outputs;
    bool operator==(const ModuleCall&) const = default;
};

enum class HostEventKind {
    read,                ///< a device tensor's values went to the host; `detail` is the call
    upload,              ///< host data went to the device; `detail` is the call
    rebind,              ///< the state named `detail` came to hold another tensor
    random,              ///< the host generator named `detail` was drawn from
    capture_query,       ///< the model asked whether a capture is under way
    changed_value,       ///< the call changed the host's value named `detail`; the next event is its use
    random_value,        ///< it drew a number on the host from `detail`; the next event is its use
    value_in_branch,     ///< that value decided a branch
    value_in_op,         ///< that value was passed to an op
    unrecorded_ops,      ///< ops ran that the run lacks; `detail` says where
    untraced_python,     ///< the call's Python values could not be followed; `detail` says why
    kept_inputs,         ///< the inputs were varied less than usual; `detail` says how
    other_thread,        ///< the next op, and perhaps more, ran on a thread to which the call handed work
    virtual_gpu_limit,   ///< the virtual GPU could not do what a real one would have; `detail` is the message
    reseeded_generator,  ///< the next op draws from a generator that the call has seeded or rewound
    changed_result,      ///< a result that is no tensor differs between calls; `detail` says how
    unseen_launch,       ///< what a compiled kernel reads and writes is not known; `detail` is the message
    out_of_bounds,       ///< a compiled kernel went outside a tensor; `detail` is the message
};

/// Something that Python did which no op shows.
struct HostEvent {
    HostEventKind kind = HostEventKind::read;
    std::string detail;
    /// How many ops came before it.
    OpId position = 0;
    TensorId tensor = no_id;
    StackId stack = no_id;
    CallId call = no_id;
    bool operator==(const HostEvent&) const = default;
};

/// A tensor that enters or leaves a run.
struct Port {
    std::string name;  ///< "input.0", "output.0", "grad.fc.weight", "state.bn.running_mean"
    std::string path;  ///< where it sits in the Python value: "args[0]", "result['logits']"
    TensorId tensor = no_id;
    bool operator==(const Port&) const = default;
};

/// An op that made NaN or infinity out of operands that held none.
struct NonFiniteSource {
    OpId op = no_id;
    std::int64_t nans = 0;
    std::int64_t infinities = 0;
    /// It is a NaN, made from an infinity that was passed as a constant.
    bool from_constant_infinity = false;
    bool reaches_output = false;
    bool operator==(const NonFiniteSource&) const = default;
};

/// A local variable of one of the user's functions has come to hold a tensor.
struct Variable {
    InternedString name;
    /// `no_id` if it no longer holds one that the run knows.
    TensorId tensor = no_id;
    /// How many ops had run when it was first seen.
    OpId position = 0;
    /// Its innermost frame is the function's.
    StackId stack = no_id;
    bool operator==(const Variable&) const = default;
};

enum class RunKind { warm_up, capture, retrace };

/// Everything that one call of the model did.
struct Run {
    RunKind kind = RunKind::capture;
    ChunkedVector<Op> ops;
    /// By op. They are kept apart, so that runs which do the same can share their ops.
    ChunkedVector<Interval> times;
    ChunkedVector<Tensor> tensors;
    ChunkedVector<Storage> storages;
    ChunkedVector<ModuleCall> calls;
    std::vector<HostEvent> events;
    std::vector<Port> inputs;
    /// What the call returned, then the gradients and the state that it wrote.
    std::vector<Port> outputs;
    /// Blob keys of random generators' states before their first use. A generator that the model seeds
    /// or rewinds during the call gets another entry.
    std::vector<std::string> generators;
    /// Blob keys of the objects that ops take. A key is empty if the object is not saved.
    std::vector<std::string> objects;
    std::vector<NonFiniteSource> non_finite;
    std::int64_t duration_ns = 0;
    /// False if the call raised, crashed or hung.
    bool finished = false;
    /// Whether the capture file holds the state needed to replay this run.
    bool has_state = false;
    /// Only the captured run has them.
    ChunkedVector<Variable> variables;

    Op& add_op(Op op, Interval time = {}) {
        times.push_back(time);
        return ops.emplace_back(std::move(op));
    }
    const Storage& storage_of(TensorId tensor) const { return storages[tensors[tensor].storage]; }
    bool operator==(const Run&) const = default;
};

/// The tensors that an op leaves values in: its results, or the arguments it wrote if it returns none.
std::vector<TensorId> produced_tensors(const Run& run, const Op& op);

}  // namespace graphstep
