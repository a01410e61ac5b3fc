#include "core/rules/program/program_state.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "core/rules/program/element_flow.h"

namespace graphstep {

const Allocation* ProgramState::allocation(AllocationId id) const {
    const auto found = allocations_.find(id);
    return found != allocations_.end() ? &found->second : nullptr;
}

bool ProgramState::is_on_device(AllocationId id) const {
    const Allocation* const found = allocation(id);
    return found != nullptr && found->block.stream != no_id;
}

std::vector<const Allocation*> ProgramState::allocations_at(Span addresses) const {
    std::vector<const Allocation*> found;
    const auto add = [&](const Allocation& memory) {
        memory.addresses().overlaps(addresses) ? found.push_back(&memory) : void();
    };
    std::ranges::for_each(allocations_ | std::views::values, add);
    std::ranges::for_each(recently_freed_, add);
    return found;
}

void ProgramState::note_write(AllocationId id, const LastWrite& write) {
    if (const auto found = allocations_.find(id); found != allocations_.end()) {
        found->second.last_write = write;
    }
}

std::vector<Access> ProgramState::accesses_of(const OpLaunch& op, StackId stack) const {
    const bool selects = selects_elements(names.symbols.operators[op.operator_id]);
    std::vector<Access> accesses;
    accesses.reserve(op.reads.size() + op.writes.size());
    for (const std::vector<ByteRange>* ranges : {&op.reads, &op.writes}) {
        for (const ByteRange& range : *ranges) {
            if (range.allocation != 0) {
                accesses.push_back({range, op.operator_id, stack, ranges == &op.writes,
                                    range.is_selected || (selects && range.argument == 0)});
            }
        }
    }
    return accesses;
}

void ProgramState::enter(const Event& event) {
    order.take(event, names);
    if (const auto* op = event.as<OpLaunch>()) {
        take_op(*op, event);
    } else if (const auto* block = event.as<Allocate>()) {
        allocations_[block->allocation] = {
            .block = *block,
            .made_at = event.stack,
            .made_in = block->pool != 0 ? order.capture_of(block->stream) : no_id,
            .made_time = event.number};
    } else if (const auto* free = event.as<Free>()) {
        if (const auto found = allocations_.find(free->allocation); found != allocations_.end()) {
            found->second.freed_time = event.number;
            found->second.freed_at = event.stack;
        }
    } else if (const auto* write = event.as<UnseenWrite>()) {
        note_write(write->allocation, {event.number, event.stack});
    } else if (const auto* replay = event.as<Replay>()) {
        take_replay(*replay, event);
    } else if (const auto* begin = event.as<CaptureBegin>()) {
        graphs[begin->graph] = {.captured_at = event.stack,
                                .capture_stream = begin->stream,
                                .thread = event.thread,
                                .begin_number = event.number,
                                .is_emulated = begin->is_emulated,
                                .is_open = true};
    } else if (const auto* recording = event.as<CompiledRecording>()) {
        graphs[recording->graph].is_compiled = true;
    } else if (const auto* end = event.as<CaptureEnd>()) {
        end_capture(*end);
    }
}

void ProgramState::leave(const Event& event) {
    if (const auto* free = event.as<Free>()) {
        if (const auto found = allocations_.find(free->allocation); found != allocations_.end()) {
            found->second.is_freed = true;
            if (found->second.users.empty()) {
                constexpr std::size_t remembered_frees = 4096;
                recently_freed_.size() == remembered_frees ? recently_freed_.pop_front() : void();
                recently_freed_.push_back(std::move(found->second));
                allocations_.erase(found);
            }
        }
    } else if (const auto* replay = event.as<Replay>()) {
        const GraphState& graph = graphs[replay->graph];
        for (const AllocationId id : graph.written) {
            note_write(id, {event.number, event.stack, replay->stream, no_id, replay->graph, graph.replays});
        }
    } else if (const auto* end = event.as<CaptureEnd>()) {
        order.close(end->graph);
    } else if (const auto* destroyed = event.as<GraphDestroy>()) {
        forget_graph(destroyed->graph);
    }
}

void ProgramState::take_op(const OpLaunch& op, const Event& event) {
    if (op.graph == no_id) {
        for (const ByteRange& range : op.writes) {
            note_write(range.allocation, {event.number, event.stack, op.stream, op.operator_id});
        }
        return;
    }
    graphs[op.graph].ops.push_back({op, event.stack, event.number});
    for (const std::vector<ByteRange>* ranges : {&op.reads, &op.writes}) {
        for (const ByteRange& range : *ranges) {
            const auto found = allocations_.find(range.allocation);
            if (found != allocations_.end() && found->second.users.insert(op.graph).second) {
                used_[op.graph].push_back(range.allocation);
            }
        }
    }
}

void ProgramState::take_replay(const Replay& replay, const Event& event) {
    GraphState& graph = graphs[replay.graph];
    ++graph.replays;
    graph.previous_replay_number = std::exchange(graph.replay_number, event.number);
    graph.replay_stack = event.stack;
    graph.replay_stream = replay.stream;
}

void ProgramState::end_capture(const CaptureEnd& end) {
    GraphState& graph = graphs[end.graph];
    graph.file = end.file;
    graph.is_open = false;
    graph.has_failed = !end.error.empty();
    for (const GraphMemory& memory : end.memory) {
        const auto found = allocations_.find(memory.allocation);
        if (found != allocations_.end() && found->second.name.empty()) {
            found->second.name = memory.name;
        }
    }
    if (graph.has_failed) {
        return;
    }
    summarize(end.graph, graph);
    for (const auto& [id, other] : graphs) {
        if (std::ranges::any_of(other.pool_writes,
                                [&](const auto& pool) { return graph.pool_writes.contains(pool.first); })) {
            find_overwrites(end.graph, id);
            if (id != end.graph) {
                find_overwrites(id, end.graph);
            }
        }
    }
}

void ProgramState::summarize(GraphId id, GraphState& graph) {
    std::set<std::tuple<AllocationId, std::int64_t, std::int64_t, const void*, bool>> seen;
    std::map<AllocationId, ByteSet> filled;
    for (const CapturedOp& op : graph.ops) {
        for (const Access& access : accesses_of(op.launch, op.stack)) {
            const ByteRange& range = access.range;
            const Allocation* const memory = allocation(range.allocation);
            if (memory == nullptr ||
                (graph.is_compiled && memory->block.pool != 0 && memory->made_in != id)) {
                continue;
            }
            if (access.writes && memory->block.pool != 0 && !graph.is_compiled) {
                const std::int64_t begin = memory->addresses().begin + range.offset;
                graph.pool_writes[memory->block.pool].add(Span{begin, begin + range.bytes});
            }
            if (memory->made_in == id && memory->is_freed) {
                continue;
            }
            if (seen.emplace(range.allocation, range.offset, range.bytes, range.sizes.data(), access.writes)
                    .second) {
                graph.accesses.push_back(access);
            }
            if (access.writes) {
                graph.written.insert(range.allocation);
                if (!access.is_selected) {
                    filled[range.allocation].add(range);
                }
            } else if (memory->made_in != id && !filled[range.allocation].contains(range)) {
                graph.inputs.emplace(range.allocation, access);
            }
        }
    }
}

void ProgramState::find_overwrites(GraphId writer, GraphId owner) {
    GraphState& writing = graphs[writer];
    std::set<AllocationId> met;
    for (const Access& access : graphs[owner].accesses) {
        const Allocation* const victim = allocation(access.range.allocation);
        // A graph's own result is written after the temporaries that lay there.
        if (victim == nullptr || victim->made_in == writer || !met.insert(access.range.allocation).second) {
            continue;
        }
        const auto pool = writing.pool_writes.find(victim->block.pool);
        if (pool != writing.pool_writes.end() && pool->second.overlaps(victim->addresses())) {
            note_overwrite(writing, *victim);
        }
    }
}

void ProgramState::note_overwrite(GraphState& writer, const Allocation& victim) {
    const AllocationId id = victim.block.allocation;
    const Span addresses = victim.addresses();
    for (const CapturedOp& op : writer.ops) {
        for (const ByteRange& range : op.launch.writes) {
            const Allocation* const memory = range.allocation != id ? allocation(range.allocation) : nullptr;
            if (memory == nullptr || memory->block.pool != victim.block.pool) {
                continue;
            }
            const std::int64_t begin = memory->addresses().begin + range.offset;
            if (!addresses.overlaps({begin, begin + range.bytes})) {
                continue;
            }
            const std::int64_t offset = std::max<std::int64_t>(begin - addresses.begin, 0);
            const std::int64_t end = std::min(begin + range.bytes, addresses.end) - addresses.begin;
            const Overwrite found{{{id, offset, end - offset}, op.launch.operator_id, op.stack, true},
                                  memory->is_freed};
            const auto [known, is_new] = writer.overwrites.emplace(id, found);
            if (is_new || known->second.access.range.bytes < end - offset) {
                known->second = found;
            }
            if (end - offset == victim.block.bytes) {
                return;
            }
        }
    }
}

void ProgramState::forget_graph(GraphId id) {
    for (const AllocationId used : std::exchange(used_[id], {})) {
        if (const auto found = allocations_.find(used); found != allocations_.end()) {
            found->second.users.erase(id);
            if (found->second.is_freed && found->second.users.empty()) {
                allocations_.erase(found);
            }
        }
    }
    used_.erase(id);
    // Findings may still name it.
    GraphState& graph = graphs[id];
    graph = {.file = graph.file, .captured_at = graph.captured_at, .replays = graph.replays};
}

}  // namespace graphstep
