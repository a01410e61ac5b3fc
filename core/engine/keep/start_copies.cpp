#include "core/engine/keep/start_copies.h"

#include <ATen/ops/_foreach_copy.h>

#include <cstring>
#include <numeric>

#include "core/base/error.h"
#include "core/base/free_memory.h"
#include "core/base/text.h"
#include "core/engine/keep/own_gpu_work.h"
#include "core/engine/values/generator_state.h"

namespace graphstep {
namespace {

constexpr std::int64_t always_copied_bytes = 16 << 20;
/// Below this, one kernel for many tensors is quicker than a copy for each.
constexpr std::int64_t large_copy_bytes = 4 << 20;
/// The copies may take this part of the memory that would be free without them.
constexpr std::int64_t free_memory_divisor = 3;

Memory read_on_host(const StorageCopy& copy, bool is_emulated) {
    if (is_emulated || copy.memory.device().is_cpu()) {
        return memory_at(copy.buffer.get(), copy.memory.size(), host_device);
    }
    Gpu& gpu = require_gpu();
    Memory on_host = Memory::allocate(copy.memory.size());
    gpu.copy(on_host.span().data(), copy.buffer.get(), on_host.size(), gpu.current_stream());
    gpu.synchronize_event(gpu.record(gpu.current_stream()));
    return on_host;
}

std::string add_bytes(ProcessLog& log, const Memory& on_host) {
    return log.add_blob({on_host.span().data(), on_host.span().size()});
}

}  // namespace

StartCopies::StartCopies(const CapturedGraph& graph, CopyPool& pool, ProcessLog& log,
                         std::int64_t captured_after)
    : graph_(graph), pool_(pool), log_(log), captured_after_(captured_after) {
    for (StorageId id = 0; id < std::ssize(graph.addresses); ++id) {
        if (graph.run.storages[id].origin != StorageOrigin::created &&
            graph.addresses[id].memory.size() > 0) {
            entries_.push_back({id});
        }
    }
    std::ranges::stable_sort(entries_, {}, [&](const Entry& entry) { return source_of(entry).size(); });
    for (std::int64_t bytes = 0; Entry& entry : entries_) {
        const bool is_input = graph.run.storages[entry.storage].origin == StorageOrigin::input;
        bytes += is_input ? source_of(entry).size() : 0;
        entry.is_always_copied =
            graph.addresses[entry.storage].pinned || (is_input && bytes <= always_copied_bytes);
    }
}

void StartCopies::look_up_writes() {
    log_.read_state([&](const ProgramState& state) {
        for (Entry& entry : entries_) {
            const Allocation* const known = state.allocation(graph_.addresses[entry.storage].allocation);
            entry.is_freed = known == nullptr || known->is_freed;
            entry.is_untracked = entry.is_freed || known->block.pool != 0;
            entry.write = entry.is_freed ? LastWrite() : known->last_write;
        }
    });
}

bool StartCopies::is_mapped() const {
    return std::ranges::all_of(entries_, [&](const Entry& entry) {
        const auto& pinned = graph_.addresses[entry.storage].pinned;
        const auto* const first = static_cast<const char*>(source_of(entry).bytes.data());
        return (pinned ? !pinned->expired() : !entry.is_freed) ||
               (require_gpu().is_mapped(first) &&
                require_gpu().is_mapped(first + source_of(entry).size() - 1));
    });
}

bool StartCopies::is_up_to_date(Entry& entry) {
    if (entry.is_always_copied || entry.is_untracked) {
        return false;
    }
    if (entry.write.time <= (entry.copy ? entry.copy->made_after : captured_after_)) {
        return true;
    }
    std::shared_ptr<StorageCopy> shared = pool_.latest[graph_.addresses[entry.storage].allocation].lock();
    if (shared && entry.write.time <= shared->made_after &&
        shared->memory.size() == source_of(entry).size()) {
        entry.copy = std::move(shared);
        return true;
    }
    return false;
}

void StartCopies::require_room(std::int64_t bytes) const {
    const std::shared_ptr<std::int64_t>& taken = pool_.bytes[graph_.device.index()];
    const std::int64_t others = taken ? *taken : 0;
    const std::int64_t free =
        std::min(require_gpu().free_bytes(), graph_.is_emulated ? free_memory_bytes() : INT64_MAX);
    if (others + bytes > (free + others) / free_memory_divisor) {
        throw InputError(
            "copying what it begins with needs {} more, and such copies may take a third of the GPU's {} of "
            "free memory",
            bytes_text(bytes), bytes_text(free + others));
    }
}

std::shared_ptr<StorageCopy> StartCopies::new_copy(const Memory& source) {
    const std::int64_t size = source.size();
    std::shared_ptr<std::int64_t>& taken = pool_.bytes[graph_.device.index()];
    taken = taken ? taken : std::make_shared<std::int64_t>();
    const std::shared_ptr<void> block = require_gpu().allocate(size, source.device().is_cpu());
    *taken += size;
    const std::shared_ptr<void> counted(block.get(),
                                        [block, taken, size](void* /*address*/) { *taken -= size; });
    return std::make_shared<StorageCopy>(counted, memory_at(block.get(), size, source.device()));
}

void StartCopies::launch(const std::vector<Entry*>& entries) {
    Gpu& gpu = require_gpu();
    std::vector<at::Tensor> small_sources;
    std::vector<at::Tensor> small_copies;
    for (const Entry* entry : entries) {
        const Memory& source = source_of(*entry);
        if (graph_.is_emulated) {
            std::memcpy(entry->copy->buffer.get(), source.bytes.data(), source.size());
        } else if (source.size() >= large_copy_bytes || source.device().is_cpu() || entries.size() == 1) {
            gpu.copy(entry->copy->buffer.get(), source.bytes.data(), source.size(), gpu.current_stream());
        } else {
            small_sources.push_back(source.as_bytes());
            small_copies.push_back(entry->copy->memory.as_bytes());
        }
    }
    if (!small_sources.empty()) {
        at::_foreach_copy_(small_copies, small_sources);
    }
    const EventHandle done =
        graph_.is_emulated || entries.empty() ? nullptr : gpu.record(gpu.current_stream());
    for (const Entry* entry : entries) {
        entry->copy->made_after = log_.event_count() - 1;
        entry->copy->done = done;
        entry->copy->blob.clear();
        if (!entry->is_untracked) {
            pool_.latest[graph_.addresses[entry->storage].allocation] = entry->copy;
        }
    }
}

void StartCopies::copy() {
    std::vector<Entry*> outdated;
    std::int64_t new_bytes = 0;
    for (Entry& entry : entries_) {
        if (!is_up_to_date(entry)) {
            outdated.push_back(&entry);
            // Another graph's latest replay may have begun with the old values.
            entry.copy = entry.copy.use_count() == 1 ? entry.copy : nullptr;
            new_bytes += entry.copy ? 0 : source_of(entry).size();
        }
    }
    try {
        new_bytes > 0 ? require_room(new_bytes) : void();
        for (Entry* entry : outdated) {
            entry->copy = entry->copy ? entry->copy : new_copy(source_of(*entry));
        }
        launch(outdated);
    } catch (const std::exception&) {
        std::ranges::for_each(entries_, [](Entry& entry) { entry.copy.reset(); });
        throw;
    }
    generators_.clear();
    std::ranges::transform(graph_.generators, std::back_inserter(generators_), state_of);
}

ReplayStart StartCopies::store(GraphId id) {
    log_.require_disk_space(std::transform_reduce(
        entries_.begin(), entries_.end(), std::int64_t{0}, std::plus(), [](const Entry& entry) {
            return entry.copy && entry.copy->blob.empty() ? entry.copy->memory.size() : 0;
        }));
    ReplayStart start;
    for (const Entry& entry : entries_) {
        if (entry.copy && entry.copy->blob.empty()) {
            if (entry.copy->done) {
                require_gpu().synchronize_event(entry.copy->done);
            }
            entry.copy->blob = add_bytes(log_, read_on_host(*entry.copy, graph_.is_emulated));
        }
        start.memory.push_back(
            {entry.storage, entry.copy ? entry.copy->blob : graph_.run.storages[entry.storage].blob.get(),
             log_.place_of(entry.write.stack), entry.write.graph == id ? entry.write.replay : 0});
    }
    for (const at::Tensor& state : generators_) {
        start.generators.push_back(add_bytes(log_, Memory::of(state)));
    }
    return start;
}

Memory StartCopies::captured_values(const Entry& entry) const {
    bool is_unchanged = false;
    log_.read_state([&](const ProgramState& state) {
        const Allocation* const known = state.allocation(graph_.addresses[entry.storage].allocation);
        is_unchanged = known != nullptr && !known->is_freed && known->last_write.time <= captured_after_;
    });
    if (is_unchanged) {
        return source_of(entry);
    }
    const std::string& blob = graph_.run.storages[entry.storage].blob;
    if (blob.empty()) {
        throw InputError("what it began with has changed since, and is not stored");
    }
    const Memory on_host = Memory::allocate(source_of(entry).size());
    log_.read_blob(blob, on_host.span());
    return on_host.on(source_of(entry).device());
}

RunState StartCopies::state() const {
    RunState state = graph_.constants;
    state.generators = generators_;
    for (const Entry& entry : entries_) {
        if (entry.copy && entry.copy->done) {
            require_gpu().synchronize_event(entry.copy->done);
        }
        state.memory[entry.storage] = entry.copy ? entry.copy->memory : captured_values(entry);
    }
    return state;
}

LastWrite StartCopies::last_write(StorageId storage) const {
    const auto found = std::ranges::find(entries_, storage, &Entry::storage);
    return found != entries_.end() ? found->write : LastWrite();
}

}  // namespace graphstep
