#include "core/engine/gpu/graph_replay.h"

#include "core/engine/replay/task_memory.h"
#include "core/engine/values/generator_state.h"

namespace graphstep {
namespace {

constexpr int most_gpu_streams = 32;

/// The allocator hands freed memory out again on the stream that it came from, without waiting for any other.
/// So only memory that stays on one stream may be freed while work is being issued.
std::vector<int> users_before_freeing(const Run& run, const TaskGraph& tasks, const Schedule& schedule) {
    std::vector<int> users = storage_users(run, tasks);
    std::vector<int> home(users.size(), no_id);
    for (TaskId task = 0; task < std::ssize(tasks.tasks); ++task) {
        for (const StorageId storage : tasks.tasks[task].storages) {
            const int earlier = std::exchange(home[storage], schedule.stream_of[task]);
            if ((earlier != no_id && earlier != home[storage]) || run.storages[storage].on_host ||
                run.storages[storage].opaque) {
                users[storage] = 0;
            }
        }
    }
    return users;
}

}  // namespace

int gpu_streams(int cap) {
    return cap > 0 ? cap : most_gpu_streams;
}

GraphReplay::GraphReplay(Gpu& gpu, const Replayer& start, const TaskGraph& tasks, const Schedule& schedule,
                         const std::vector<StorageId>& replaceable, Writes writes)
    : gpu_(gpu),
      streams_(std::max(schedule.streams, 1)),
      lease_(gpu, streams_),
      graph_(gpu.new_graph()),
      replayer_(start) {
    const Memory stand_in = Memory::allocate(stand_in_bytes(run()), gpu_device);
    gpu.synchronize();
    {
        // Libraries set themselves up for each stream on first use, which they cannot do under capture.
        Replayer warm_up = start;
        warm_up.purpose = Replayer::Purpose::speed;
        issue(warm_up, tasks, schedule, stand_in, nullptr);
        gpu.synchronize();
    }
    // cuBLAS's workspaces are to come from the graph's pool. Any other, torch.compile may free under the
    // graph.
    for (int stream = 0; stream < streams_; ++stream) {
        gpu.free_workspaces(lease_[stream]);
    }
    make_buffers(replaceable, writes);
    make_generators();
    replayer_.purpose = Replayer::Purpose::capture;
    const StreamScope on_origin(gpu, lease_.origin());
    graph_->leaves_other_threads_alone = true;
    OpenGraph capture(gpu, *graph_);
    issue(replayer_, tasks, schedule, stand_in, &capture);
    capture.finish();
    nodes_ = capture.nodes();
    handles_ = capture.handles();
    instantiate();
}

void GraphReplay::make_buffers(const std::vector<StorageId>& replaceable, Writes writes) {
    buffered_.resize(run().storages.size());
    for (const Op& op : run().ops) {
        std::ranges::for_each(op.writes, [&](StorageId storage) { buffered_[storage] = true; });
    }
    std::ranges::for_each(replaceable, [&](StorageId storage) { buffered_[storage] = true; });
    for (StorageId id = 0; id < std::ssize(buffered_); ++id) {
        Memory& memory = replayer_.state().memory[id];
        // Attention's seed is recorded on the host, but another graph leaves it on the device.
        const bool on_host = run().storages[id].on_host && memory.device().is_cpu();
        buffered_[id] =
            memory.exists() &&
            (writes == Writes::to_buffers || (on_host && !(memory.bytes && is_pinned(memory.as_bytes())))) &&
            (buffered_[id] || on_host || run().storages[id].origin == StorageOrigin::input);
        if (buffered_[id]) {
            // A graph can copy only from host memory that is pinned.
            memory = on_host && memory.bytes ? memory.pinned_clone() : memory.clone();
        }
    }
}

void GraphReplay::make_generators() {
    std::vector<at::Generator>& generators = replayer_.graph_generators;
    generators.resize(run().generators.size());
    int default_entry = no_id;
    for (OpId id = 0; id < std::ssize(run().ops); ++id) {
        const Op& op = run().ops[id];
        if (op.generator == no_id || generator_device(op, gpu_device).is_cpu()) {
            continue;
        }
        if (!passes_generator(op)) {
            if (default_entry != no_id && default_entry != op.generator) {
                throw ReplayError(ReplayError::Cause::capture, id,
                                  "the model seeds or rewinds its generator, which a graph cannot do");
            }
            default_entry = op.generator;
            generators[op.generator] = default_generator(gpu_device);
        } else if (!generators[op.generator].defined()) {
            generators[op.generator] = new_generator(gpu_device);
        }
    }
    for (int entry = 0; entry < std::ssize(generators); ++entry) {
        if (generators[entry].defined() && entry != default_entry) {
            graph_->add_generator(generators[entry]);
        }
    }
}

void GraphReplay::issue(Replayer& replayer, const TaskGraph& tasks, const Schedule& schedule,
                        const Memory& stand_in, OpenGraph* capture) {
    std::vector<int> users = users_before_freeing(run(), tasks, schedule);
    const Edges waiters = reversed(schedule.waits);
    std::vector<EventHandle> ended(tasks.tasks.size());
    lease_.fork();
    for (TaskId id = 0; id < std::ssize(tasks.tasks); ++id) {
        const Task& task = tasks.tasks[id];
        StreamHandle stream = lease_[schedule.stream_of[id]];
        const StreamScope on_stream(gpu_, stream);
        for (const TaskId awaited : schedule.waits[id]) {
            gpu_.wait(stream, ended[awaited]);
        }
        for (const OpId allocation : task.allocations) {
            replayer.run_alone(allocation, &stand_in);
        }
        replayer.run_alone(task.op, &stand_in);
        if (capture != nullptr) {
            capture->claim_new_nodes(task.op);
            if (!capture->intact()) {
                throw ReplayError(ReplayError::Cause::raised, task.op,
                                  fmt::format("op {} broke the capture", task.op));
            }
        }
        if (!waiters[id].empty()) {
            ended[id] = gpu_.record(stream);
        }
        for (const StorageId storage : task.storages) {
            if (users[storage]-- == 1) {
                // The graph's pool keeps the address for as long as the graph lives.
                Memory& memory = replayer.state().memory[storage];
                memory = capture != nullptr ? memory.borrowed() : Memory();
            }
        }
    }
    lease_.join();
    const StreamScope on_origin(gpu_, lease_.origin());
    for (const OpId allocation : tasks.unused_allocations) {
        replayer.run_alone(allocation, &stand_in);
    }
    if (capture != nullptr) {
        // With deterministic algorithms, allocating fills.
        capture->claim_new_nodes(static_cast<OpId>(run().ops.size()) - 1);
    }
}

bool GraphReplay::can_load(const RunState& state) const {
    for (StorageId id = 0; id < std::ssize(buffered_); ++id) {
        if (run().storages[id].origin != StorageOrigin::created && !buffered_[id] &&
            state.memory[id].address() != replayer_.state().memory[id].address()) {
            return false;
        }
    }
    return true;
}

void GraphReplay::load(const RunState& state) {
    for (StorageId id = 0; id < std::ssize(buffered_); ++id) {
        // What the host computes is frozen at capture, as it is in any graph.
        if (buffered_[id] &&
            (!run().storages[id].on_host || run().storages[id].origin == StorageOrigin::input)) {
            replayer_.state().memory[id].copy_from(state.memory[id]);
        }
    }
    load_generators(state.generators);
}

void GraphReplay::load_generators(const std::vector<at::Tensor>& states) {
    for (std::size_t entry = 0; entry < std::min(states.size(), replayer_.graph_generators.size()); ++entry) {
        if (replayer_.graph_generators[entry].defined()) {
            set_state(replayer_.graph_generators[entry], states[entry]);
        }
    }
}

void GraphReplay::instantiate() {
    graph_->instantiate();
    enabled_ = {0, static_cast<KernelId>(nodes_.size())};
}

void GraphReplay::launch(KernelId first, KernelId end) {
    const KernelId visited = enabled_ == std::pair(first, end) ? 0 : static_cast<KernelId>(nodes_.size());
    for (KernelId id = 0; id < visited; ++id) {
        const bool wanted = id >= first && id < end;
        if (wanted != (id >= enabled_.first && id < enabled_.second) && nodes_[id].can_be_disabled()) {
            graph_->set_enabled(handles_[id], wanted);
        }
    }
    enabled_ = {first, end};
    graph_->launch();
    gpu_.synchronize();
}

}  // namespace graphstep
