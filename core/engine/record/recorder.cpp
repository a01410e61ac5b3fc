#include "core/engine/record/recorder.h"

#include <algorithm>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/free_memory.h"
#include "core/base/scope_exit.h"
#include "core/base/text.h"
#include "core/engine/compat/autograd_position.h"
#include "core/engine/compat/interception.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/generator_state.h"

namespace graphstep {
namespace {

thread_local ThreadRecorder this_thread;

/// Growing the tables would cost as much as recording a short run.
constexpr std::size_t usual_run = 1024;

std::span<const c10::IValue> last_values(const torch::jit::Stack& stack, std::size_t count) {
    return std::span(stack).last(count);
}

/// The line tells a loop that never ends from a model that is too large.
std::string last_place_text(const Symbols& symbols, StackId stack) {
    const Frame* frame = user_frame(symbols, stack);
    return frame == nullptr ? "" : fmt::format("; it had got to {}:{}", frame->file, frame->line);
}

std::int32_t list_generator(Recording& recording, const at::Generator& generator) {
    const auto entry = std::ranges::find(recording.generators, generator) - recording.generators.begin();
    if (entry == std::ssize(recording.generators)) {
        recording.run.generators.emplace_back();
        recording.state.generators.emplace_back();
        recording.generators.push_back(generator);
    }
    return static_cast<std::int32_t>(entry);
}

}  // namespace

ThreadRecorder& thread_recorder() {
    return this_thread;
}

Recorder::Recorder(RecordingContext& context, RunKind kind, const std::vector<NamedTensor>& inputs,
                   RecorderOptions options, const Run* earlier)
    : context_(context),
      options_(options),
      tensors_(recording_, context.storages, usual_run, options.keeps_values),
      earlier_(earlier != nullptr ? *earlier : Run()) {
    install_interception(&Recorder::intercept);
    recording_.run.kind = kind;
    for (const NamedTensor& input : inputs) {
        require_recordable(input.tensor, input.name, context.storages.on_gpu);
        std::vector<Port>& ports = recording_.run.inputs;
        ports.push_back({fmt::format("input.{}", ports.size()), input.name,
                         tensors_.intern(input.tensor, StorageOrigin::input)});
        const StorageId storage = recording_.run.tensors[ports.back().tensor].storage;
        recording_.run.storages.edit(storage).name = input.name;
        tensors_.place(input.tensor, storage, Placement::device);
    }
}

Recorder* Recorder::active() {
    return is_intercepting() ? this_thread.recorder.load() : nullptr;
}

void Recorder::record(const std::function<void()>& call, Observer observer) {
    observer_ = std::move(observer);
    const Intercepting intercepting(true);
    start();
    const ScopeExit end([&] { stop(); });
    call();
}

void Recorder::start() {
    outer_ = this_thread.recorder.exchange(this);
    running_ = true;
    thread_ = std::this_thread::get_id();
    context_.on_range(recording_.run.kind, true);
    start_ns_ = now_ns();
}

void Recorder::stop() {
    if (std::exchange(running_, false)) {
        this_thread.recorder = outer_;
        recording_.run.duration_ns = elapsed_ns();
        context_.on_range(recording_.run.kind, false);
    }
}

std::int64_t Recorder::elapsed_ns() const {
    return now_ns() - start_ns_;
}

void Recorder::intercept(const c10::OperatorHandle& handle, c10::DispatchKeySet below,
                         torch::jit::Stack* stack) {
    ++this_thread.uses;
    const ScopeExit used([] { --this_thread.uses; });
    // Threads that inherit the key from the model's thread have no recorder.
    Recorder* const recorder = active();
    OperatorInfo* const info = recorder != nullptr ? &recorder->context_.operators[handle] : nullptr;
    if (info == nullptr || !runs_whole(*info, handle, below, *stack)) {
        if (info != nullptr && !info->ignored && below.has(c10::DispatchKey::Python)) {
            if (pass_to_subclass(handle, below, stack)) {
                return;
            }
            if (hides_python_dispatch(below) && !std::exchange(recorder->missed_subclass_, true)) {
                recorder->add_event(HostEventKind::unrecorded_ops, "on a tensor subclass", {});
            }
        }
        pass_on(handle, below, stack);
        return;
    }
    if (!recorder->inside_custom_op_ && recorder->rewrite_max_backward(info->description, *stack)) {
        return;
    }
    const Intercepting inside_kernel(false);
    if (recorder->inside_custom_op_) {
        recorder->watch_inside_kernel(*info, last_values(*stack, info->parameters.size()));
        pass_on(handle, below, stack);
        return;
    }
    const bool best_effort = recorder->options_.best_effort;
    if (best_effort && recorder->recording_.run.ops.size() >= most_best_effort_ops) {
        recorder->refusal_ = fmt::format("it has more than {} ops", most_best_effort_ops);
    }
    recorder->kernel_has_run_ = false;
    try {
        if (!best_effort || recorder->refusal_.empty()) {
            recorder->record_op(*info, handle, below, *stack);
            return;
        }
    } catch (const InputError& error) {
        recorder->refusal_ = error.what();
        if (!best_effort) {
            throw;
        }
    }
    if (!recorder->kernel_has_run_) {
        pass_on(handle, below, stack);
    }
}

void Recorder::record_op(OperatorInfo& info, const c10::OperatorHandle& handle, c10::DispatchKeySet below,
                         torch::jit::Stack& stack) {
    const CallSite site = context_.call_sites != nullptr ? context_.call_sites->current() : CallSite();
    if (site.in_debugger) {
        if (needs_host(info, last_values(stack, info.parameters.size()))) {
            add_event(HostEventKind::read, "the debugger", {}, site.stack);
        }
        pass_on(handle, below, &stack);
        return;
    }

    std::unique_lock lock(context_.mutex);
    begin_op(info, site.stack);
    OpWriter writer(info, recording_, tensors_, context_.storages, hints.placement);
    writer.write_arguments(last_values(stack, info.parameters.size()));
    Op& op = recording_.run.ops.edit_back();
    Interval& time = recording_.run.times.edit_back();
    const auto id = static_cast<OpId>(recording_.run.ops.size()) - 1;
    const bool never_drops = info.dropout_rate != no_id && op.arguments[info.dropout_rate] == Argument{0.0};
    std::optional<at::Generator> generator = writer.generator();
    if (!generator && info.may_be_random && !never_drops) {
        generator = default_generator(generator_device(op, context_.device()));
    }
    // A CUDA generator's state cannot be read during a capture.
    if (generator && generator->device().is_cuda() && !options_.keeps_values) {
        if (options_.lists_generators && (info.built_in || writer.generator())) {
            op.generator = list_generator(recording_, *generator);
        }
        generator.reset();
    }
    const at::Tensor generator_state = generator ? state_of(*generator) : at::Tensor();
    const at::Tensor moved =
        context_.storages.on_gpu && (info.transfers || info.lifts)
            ? last_values(stack, info.parameters.size())[info.description.parameter("src") == no_id ? 0 : 1]
                  .toTensor()
            : at::Tensor();
    time.start_ns = elapsed_ns();
    lock.unlock();

    if (options_.watch != nullptr) {
        options_.watch->before(id);
    }
    kernel_has_run_ = true;
    run_kernel(info, handle, below, stack);
    if (options_.watch != nullptr) {
        options_.watch->after(id);
    }

    lock.lock();
    time.duration_ns = elapsed_ns() - time.start_ns;
    if (generator) {
        note_randomness(op, *generator, generator_state, writer.generator().has_value());
    }
    writer.write_results(last_values(stack, info.results));
    for (const StorageId storage : op.writes) {
        bytes_made_ += recording_.run.storages[storage].bytes;
    }
    lock.unlock();
    if (moved.defined()) {
        note_transfer(info, op, moved, stack.back().toTensor());
    }
    if (observer_) {
        const std::int64_t before = now_ns();
        observer_(recording_, id, last_values(stack, info.results));
        start_ns_ += now_ns() - before;
    }
}

// A graph can hold a copy that does not block, if its end on the host is pinned.
void Recorder::note_transfer(const OperatorInfo& info, const Op& op, const at::Tensor& source,
                             const at::Tensor& destination) {
    const StorageId storage = tensors_.find_storage(source);
    if (storage == no_id || source.numel() == 0) {
        return;
    }
    const StorageOrigin origin = recording_.run.storages[storage].origin;
    if (info.lifts && source.is_cuda() && origin == StorageOrigin::constant) {
        add_event(HostEventKind::upload, "a conversion of Python data", source, op.stack);
    }
    if (source.is_cuda() == destination.is_cuda() || source.is_meta() || destination.is_meta()) {
        return;
    }
    if (!OpCall{info.description, recording_.run, op}.is_true("non_blocking") ||
        !is_pinned(source.is_cuda() ? destination : source)) {
        add_event(source.is_cuda() ? HostEventKind::read : HostEventKind::upload, "a copy", source, op.stack);
    }
}

void Recorder::run_kernel(const OperatorInfo& info, const c10::OperatorHandle& handle,
                          c10::DispatchKeySet below, torch::jit::Stack& stack) {
    if (info.built_in) {
        pass_on(handle, below, &stack);
        return;
    }
    const Intercepting intercepting(true);
    inside_custom_op_ = true;
    const ScopeExit leave([&] { inside_custom_op_ = false; });
    pass_on(handle, below, &stack);
}

void Recorder::require_free_memory(StackId stack) {
    constexpr std::size_t ops_of_a_loop = 256;
    constexpr std::size_t ops_between_looks = 8192;
    const std::size_t ops = recording_.run.ops.size();
    if (ops < ops_of_a_loop || (ops % ops_between_looks != 0 && bytes_made_ < memory_reserve_bytes / 4)) {
        return;
    }
    bytes_made_ = 0;
    // The rules and the statistics need memory for each op too.
    if (free_memory_bytes() < memory_reserve_bytes + static_cast<std::int64_t>(ops * 4 * sizeof(Op))) {
        throw InputError("one call was stopped after {}, as memory was running out{}",
                         count_text(static_cast<std::int64_t>(ops), "op"),
                         last_place_text(context_.symbols, stack));
    }
}

// Rows are still edited soon after they are added, so while recording only older chunks are compared.
void Recorder::share_rows(bool is_finished) {
    const auto share = [&](auto& rows, const auto& earlier, std::size_t& done) {
        const std::size_t chunk = std::decay_t<decltype(rows)>::chunk_rows;
        const std::size_t end =
            is_finished ? rows.size() + chunk : rows.size() - std::min(rows.size(), chunk);
        rows.share_equal_chunks(earlier, is_finished ? 0 : done, end);
        done = end;
    };
    Run& run = recording_.run;
    share(run.ops, earlier_.ops, shared_rows_[0]);
    share(run.tensors, earlier_.tensors, shared_rows_[1]);
    share(run.storages, earlier_.storages, shared_rows_[2]);
    share(run.calls, earlier_.calls, shared_rows_[3]);
}

void Recorder::begin_op(OperatorInfo& info, StackId stack) {
    const ChunkedVector<Op>& ops = recording_.run.ops;
    if (ops.size() >= most_ops) {
        throw InputError("one call ran more than {} ops, the most that graphstep records{}", most_ops,
                         last_place_text(context_.symbols, stack));
    }
    require_free_memory(stack);
    if (ops.size() % ChunkedVector<Op>::chunk_rows == 0 && !ops.empty()) {
        const std::int64_t before = now_ns();
        share_rows(false);
        start_ns_ += now_ns() - before;
    }
    if (info.id == no_id) {
        info.id = static_cast<OperatorId>(context_.symbols.operators.size());
        context_.symbols.operators.push_back(info.description);
    }
    const bool ends_max_backward =
        max_backward_step_ == MaxBackwardStep::fill && info.description.name == "aten::masked_fill_";
    max_backward_step_ = ends_max_backward ? MaxBackwardStep::read : max_backward_step_;
    Op op{.operator_id = info.id,
          .stack = stack,
          .call = current_call_,
          .cpu_only =
              hints.reads_on_cpu_only || ends_max_backward || ends_quantile_check(info.description, stack),
          .modes = current_modes(context_.device().type())};
    if (const std::optional<std::uint64_t> node = running_autograd_node()) {
        link_to_forward(op, *node);
    }
    // Each thread counts its own nodes.
    if (const std::uint64_t made = autograd_nodes_made();
        std::this_thread::get_id() == thread_ &&
        (first_op_by_node_.empty() || first_op_by_node_.back().first != made)) {
        first_op_by_node_.emplace_back(made, static_cast<OpId>(ops.size()));
    }
    recording_.run.add_op(std::move(op));
}

// On the CPU alone, quantile() asserts `q.ge(0).logical_and_(q.le(1)).all()`, by comparing it with a one.
bool Recorder::ends_quantile_check(const Operator& called, StackId stack) const {
    const ChunkedVector<Op>& ops = recording_.run.ops;
    const auto is_back = [&](std::size_t back, std::string_view name) {
        const Op& op = ops[ops.size() - back];
        return op.stack == stack && context_.symbols.operators[op.operator_id].name == name;
    };
    return called.name == "aten::equal" && ops.size() >= 3 && is_back(3, "aten::logical_and_") &&
           is_back(2, "aten::all") && (is_back(1, "aten::new_ones") || is_back(1, "aten::ones"));
}

void Recorder::link_to_forward(Op& op, std::uint64_t node) const {
    const ChunkedVector<Op>& ops = recording_.run.ops;
    op.backward = true;
    if (current_call_ != no_id && recomputed_[current_call_]) {
        return;
    }
    if (node == std::numeric_limits<std::uint64_t>::max()) {
        op.forward_op = ops.empty() ? no_id : ops.back().forward_op;
    } else {
        const auto after = std::ranges::upper_bound(first_op_by_node_, node + 1, {},
                                                    [](const auto& entry) { return entry.first; });
        op.forward_op = after == first_op_by_node_.begin() ? no_id : std::prev(after)->second;
    }
    if (op.forward_op != no_id) {
        op.call = ops[op.forward_op].call;
    }
}

void Recorder::note_randomness(Op& op, const at::Generator& generator, const at::Tensor& before,
                               bool passed) {
    at::Tensor after = state_of(generator);
    if (!passed && same_state(before, after)) {
        return;
    }
    auto track = std::ranges::find(generators_, generator, &GeneratorTrack::generator);
    if (track == generators_.end()) {
        track = generators_.insert(track, {generator, no_id, {}});
        recording_.undo_log.generators.emplace_back(generator, before);
    }
    if (track->entry == no_id || !same_state(track->last_state, before)) {
        track->entry = static_cast<std::int32_t>(recording_.run.generators.size());
        recording_.run.generators.emplace_back();
        recording_.state.generators.push_back(before);
        recording_.generators.push_back(generator);
    }
    track->last_state = std::move(after);
    op.generator = track->entry;
}

void Recorder::expect_writes(const std::vector<at::Tensor>& tensors) {
    const Intercepting paused(false);
    const std::scoped_lock lock(context_.mutex);
    for (const at::Tensor& tensor : tensors) {
        const TensorId id = tensors_.intern(tensor, StorageOrigin::state);
        tensors_.before_write(recording_.run.tensors[id].storage);
    }
}

void Recorder::backdate_last_op(std::int64_t began_ns) {
    const std::scoped_lock lock(context_.mutex);
    if (ChunkedVector<Interval>& times = recording_.run.times; refusal_.empty()) {
        const std::int64_t earliest = times.size() > 1 ? times[times.size() - 2].end_ns() : 0;
        const std::int64_t start = std::max(earliest, std::min(began_ns - start_ns_, times.back().start_ns));
        times.edit_back() = {start, times.back().end_ns() - start};
    }
}

void Recorder::enter_module(ModuleId module) {
    const std::scoped_lock lock(context_.mutex);
    const auto position = static_cast<OpId>(recording_.run.ops.size());
    recording_.run.calls.push_back({current_call_, module, position, position});
    recomputed_.push_back(running_autograd_node().has_value());
    current_call_ = static_cast<CallId>(recording_.run.calls.size()) - 1;
}

void Recorder::leave_module(std::span<const at::Tensor> outputs) {
    const std::scoped_lock lock(context_.mutex);
    ModuleCall& call = recording_.run.calls.edit(current_call_);
    call.end_op = static_cast<OpId>(recording_.run.ops.size());
    for (const at::Tensor& output : outputs) {
        call.outputs.push_back(tensors_.intern(output, StorageOrigin::state));
    }
    current_call_ = call.parent;
}

ModuleId Recorder::current_module() const {
    return current_call_ == no_id ? no_id : recording_.run.calls[current_call_].module;
}

std::optional<StorageOrigin> Recorder::origin_of(const at::Tensor& tensor) const {
    const StorageId storage = tensors_.find_storage(tensor);
    return storage == no_id ? std::nullopt : std::optional(recording_.run.storages[storage].origin);
}

void Recorder::add_variable(Variable variable) {
    const std::scoped_lock lock(context_.mutex);
    recording_.run.variables.push_back(variable);
}

void Recorder::add_past_event(HostEvent event) {
    const std::scoped_lock lock(context_.mutex);
    recording_.run.events.push_back(std::move(event));
}

void Recorder::add_event(HostEventKind kind, std::string detail, const at::Tensor& tensor,
                         std::optional<StackId> stack) {
    const CallSite site = stack || context_.call_sites == nullptr ? CallSite{stack.value_or(no_id)}
                                                                  : context_.call_sites->current();
    const std::scoped_lock lock(context_.mutex);
    // Numbering a new tensor here would shift the ids of those after it in this run alone.
    const TensorId id = tensor.defined() && !site.in_debugger ? tensors_.find(tensor) : no_id;
    recording_.run.events.push_back(
        {kind, site.in_debugger && kind == HostEventKind::read ? "the debugger" : std::move(detail),
         static_cast<OpId>(recording_.run.ops.size()), id, site.stack, current_call_});
}

}  // namespace graphstep
