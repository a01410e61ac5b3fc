#include "core/rules/program/diagrams.h"

namespace graphstep {
namespace {

constexpr std::size_t most_owners = 8;

MemoryOwner drawn_owner(const Allocation& memory, const EventContext& context) {
    const std::string made_at = context.place_text(memory.made_at);
    return {!memory.name.empty()      ? memory.name
            : memory.made_in != no_id ? "a graph's tensor from " + made_at
                                      : "a tensor from " + made_at,
            memory.addresses().begin,
            memory.block.bytes,
            memory.made_time,
            memory.freed_time,
            context.place(memory.made_at),
            context.place(memory.freed_at)};
}

MemoryAccess drawn_write(const Allocation& memory, const EventContext& context) {
    const LastWrite& write = memory.last_write;
    return {write.operator_id != no_id ? std::string(context.op_name(write.operator_id))
            : write.graph != no_id     ? "replay"
                                       : "unknown code",
            true,
            context.stream_text(write.stream),
            write.time,
            memory.addresses().begin,
            memory.block.bytes,
            context.place(write.stack)};
}

}  // namespace

MemoryAccess drawn_access(const Launched& launched, const Allocation& memory, const EventContext& context) {
    const Access& access = launched.access;
    const bool is_replay = launched.graph != no_id;
    return {access.operator_id == no_id
                ? "replay"
                : std::string(context.op_name(access.operator_id)) + (is_replay ? " in a replay" : ""),
            access.writes,
            context.stream_text(launched.stream),
            launched.time,
            memory.addresses().begin + access.range.offset,
            access.range.bytes,
            context.place(is_replay ? launched.replay_stack : access.stack)};
}

FindingDiagram ownership_diagram(const Allocation& memory, std::vector<MemoryAccess> accesses,
                                 const EventContext& context) {
    std::vector<const Allocation*> owners = context.allocations_at(memory.addresses());
    // In a pool, an earlier graph goes on writing what its tensors have long given up.
    std::erase_if(owners, [&](const Allocation* other) {
        return other->block.allocation == memory.block.allocation ||
               (other->made_time < memory.made_time && other->made_in == no_id);
    });
    std::ranges::sort(owners, {}, &Allocation::made_time);
    owners.erase(owners.begin(),
                 owners.end() - static_cast<std::ptrdiff_t>(std::min(owners.size(), most_owners - 1)));
    owners.insert(owners.begin(), &memory);

    FindingDiagram diagram{std::move(accesses)};
    for (const Allocation* owner : owners) {
        diagram.owners.push_back(drawn_owner(*owner, context));
        if (const std::int64_t time = owner->last_write.time;
            time >= 0 && std::ranges::count(diagram.accesses, time, &MemoryAccess::time) == 0) {
            diagram.accesses.push_back(drawn_write(*owner, context));
        }
    }
    std::ranges::stable_sort(diagram.accesses, {}, &MemoryAccess::time);
    return diagram;
}

}  // namespace graphstep
