#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <span>
#include <thread>

#include "core/engine/record/op_writer.h"
#include "core/engine/record/stack_table.h"

namespace graphstep {

struct NamedTensor {
    std::string name;
    at::Tensor tensor;
    /// For state: where it would be before the first run.
    Placement placement = Placement::device;
};

/// What the runs of one capture share.
struct RecordingContext {
    explicit RecordingContext(Symbols& shared) : symbols(shared) {}

    Symbols& symbols;
    /// Held while the symbols or the current run change, so that another thread can save them.
    std::timed_mutex mutex;
    StackTable stacks{symbols, mutex};
    OperatorTable operators;
    StorageRegistry storages;
    CallSiteSource* call_sites = nullptr;
    /// Called when a recorder starts, and when it stops.
    std::function<void(RunKind, bool starts)> on_range;

    c10::Device device() const { return storages.on_gpu ? gpu_device : host_device; }
};

/// Called on either side of each op's kernel. `after` is left out if the kernel throws.
class OpWatch {
public:
    virtual ~OpWatch() = default;
    virtual void before(OpId op) = 0;
    virtual void after(OpId op) = 0;
};

struct RecorderOptions {
    OpWatch* watch = nullptr;
    /// If false, the recorder copies no tensors and launches nothing of its own, so it can watch a stream
    /// capture.
    bool keeps_values = true;
    /// If true, an unsupported op stops the recording without throwing, so the user's program keeps running.
    bool best_effort = false;
    /// Wait for each collective even if `keeps_values` is false.
    bool waits_for_collectives = false;
    /// List the CUDA generators that ops draw from even if `keeps_values` is false. Their states are then
    /// undefined.
    bool lists_generators = false;
};

class Recorder;

/// Another thread may take `recorder` away. It must then wait until `uses` is 0.
struct ThreadRecorder {
    std::atomic<Recorder*> recorder = nullptr;
    std::atomic<int> uses = 0;
};
ThreadRecorder& thread_recorder();

/// Records the ops that are dispatched during `record`, by one thread at a time.
class Recorder {
public:
    /// Told of each op that finished, with its live results. Its time is left out of the run's.
    using Observer = std::function<void(const Recording&, OpId, std::span<const c10::IValue> results)>;

    /// Keeps a runaway loop from using up all memory.
    static constexpr std::size_t most_ops = 2'000'000;
    static constexpr std::size_t most_best_effort_ops = 500'000;

    Recorder(const Recorder&) = delete;
    Recorder& operator=(const Recorder&) = delete;
    ~Recorder() { stop(); }

    /// The recorder that this thread's ops go to, or null.
    static Recorder* active();

    /// An `OpHandler`.
    static void intercept(const c10::OperatorHandle& handle, c10::DispatchKeySet below,
                          torch::jit::Stack* stack);

    void record(const std::function<void()>& call, Observer observer = {});
    /// In place of `record`, for ops that are not inside one function call. The thread must be intercepting
    /// from `start` to `stop`.
    void start();
    void stop();
    bool is_running() const { return running_; }
    /// `outputs` are what the call returned and `state` is everything of the model's that has a name.
    Recording finish(bool finished, const std::vector<NamedTensor>& outputs,
                     const std::vector<NamedTensor>& state) &&;

    /// Other threads need the context's mutex for this.
    const Recording& so_far() const { return recording_; }
    /// Why recording had to be given up, even if the model caught the error.
    const std::string& refusal() const { return refusal_; }
    /// Nothing unless this run has met the tensor's memory.
    std::optional<StorageOrigin> origin_of(const at::Tensor& tensor) const;
    const RecorderOptions& options() const { return options_; }
    RecordingContext& context() const { return context_; }
    /// By storage, the memory that is still allocated.
    std::vector<Memory> living_memory() const { return tensors_.living_memory(); }

    /// What a custom op's kernel does is watched for host reads, but is no part of the run.
    bool inside_custom_op() const { return inside_custom_op_; }
    void enter_module(ModuleId module);
    void leave_module(std::span<const at::Tensor> outputs);
    ModuleId current_module() const;
    CallId current_call() const { return current_call_; }

    /// For an op that is recorded after it has begun: before it does, and once it is recorded.
    void expect_writes(const std::vector<at::Tensor>& tensors);
    void backdate_last_op(std::int64_t began_ns);

    /// `tensor` may be undefined. `stack` defaults to where the program is.
    void add_event(HostEventKind kind, std::string detail, const at::Tensor& tensor,
                   std::optional<StackId> stack = {});

    void add_past_event(HostEvent event);
    /// `no_id` unless this run has met the tensor.
    TensorId find_tensor(const at::Tensor& tensor) const { return tensors_.find(tensor); }
    void add_variable(Variable variable);

    /// What the Python function that is running says of the ops it dispatches.
    struct Hints {
        std::optional<Placement> placement;
        bool reads_on_cpu_only = false;
    };
    Hints hints;

private:
    friend class RecordingSession;
    /// The run shares its rows with `earlier`, if there is one, wherever they are equal.
    Recorder(RecordingContext& context, RunKind kind, const std::vector<NamedTensor>& inputs,
             RecorderOptions options, const Run* earlier);

    struct GeneratorTrack {
        at::Generator generator;
        std::int32_t entry;
        at::Tensor last_state;
    };

    /// The next step in the backward pass of max(), which recorder_max_backward.cpp explains.
    enum class MaxBackwardStep { read, comparison, fill };

    bool is_read_in_max_backward(const Operator& called) const;
    /// Returns true if it has replaced the op, which must then not run.
    bool rewrite_max_backward(const Operator& called, torch::jit::Stack& stack);
    bool ends_quantile_check(const Operator& called, StackId stack) const;
    void record_op(OperatorInfo& info, const c10::OperatorHandle& handle, c10::DispatchKeySet below,
                   torch::jit::Stack& stack);
    void run_kernel(const OperatorInfo& info, const c10::OperatorHandle& handle, c10::DispatchKeySet below,
                    torch::jit::Stack& stack);
    bool needs_host(const OperatorInfo& info, std::span<const c10::IValue> arguments) const;
    void watch_inside_kernel(const OperatorInfo& info, std::span<const c10::IValue> arguments);
    void require_free_memory(StackId stack);
    void share_rows(bool is_finished);
    void begin_op(OperatorInfo& info, StackId stack);
    void link_to_forward(Op& op, std::uint64_t node) const;
    void note_randomness(Op& op, const at::Generator& generator, const at::Tensor& before, bool passed);
    void note_transfer(const OperatorInfo& info, const Op& op, const at::Tensor& source,
                       const at::Tensor& destination);
    void add_output(std::string name, std::string path, const at::Tensor& tensor);
    void add_state_outputs(const std::vector<NamedTensor>& state);
    std::int64_t elapsed_ns() const;

    RecordingContext& context_;
    RecorderOptions options_;
    Recording recording_;
    TensorTable tensors_;
    Run earlier_;
    /// How many rows of each table have been compared with those of `earlier_`.
    std::array<std::size_t, 4> shared_rows_{};
    Observer observer_;
    Recorder* outer_ = nullptr;
    std::thread::id thread_;
    bool running_ = false;
    bool missed_subclass_ = false;
    std::string refusal_;
    std::int64_t start_ns_ = 0;
    /// Since the free memory was last looked up.
    std::int64_t bytes_made_ = 0;
    CallId current_call_ = no_id;
    bool inside_custom_op_ = false;
    bool kernel_has_run_ = false;
    MaxBackwardStep max_backward_step_ = MaxBackwardStep::read;
    /// By call: made during a backward pass, as when a checkpoint recomputes.
    std::vector<bool> recomputed_;
    /// For each count of autograd nodes, the first op that saw it.
    std::vector<std::pair<std::uint64_t, OpId>> first_op_by_node_;
    std::vector<GeneratorTrack> generators_;
};

}  // namespace graphstep
