#include "core/engine/live/pinned_memory.h"

#include "core/engine/values/memory.h"

namespace graphstep {
namespace {

/// Of each copy, so many are compared.
constexpr std::int64_t most_compared_bytes = 1 << 16;

struct SharedWithNumPy {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;
    /// By offset, the last copy's range and the hash of its bytes.
    std::map<std::int64_t, std::pair<ByteRange, std::size_t>> uploads;
};

struct PinnedTables {
    std::mutex mutex;
    std::map<AllocationId, SharedWithNumPy> shared;
    std::multimap<GraphId, ByteRange> captured_uploads;
    /// These ids are from this log.
    const ProcessLog* log = nullptr;
    std::map<std::string, OperatorId> operators;

    OperatorId operator_id(ProcessLog& current, const std::string& name) {
        const std::scoped_lock lock(mutex);
        if (std::exchange(log, &current) != &current) {
            operators.clear();
        }
        const auto [known, is_new] = operators.try_emplace(name);
        return is_new ? known->second = current.add_operator({name}) : known->second;
    }
};

/// Other threads may run ops while the process exits.
PinnedTables& pinned_tables() {
    static auto* const tables = new PinnedTables;
    return *tables;
}

/// The range of the last copy from the same place, if its bytes have changed since.
std::optional<ByteRange> changed_since_last_upload(const ByteRange& range) {
    const std::scoped_lock lock(pinned_tables().mutex);
    const auto shared = pinned_tables().shared.find(range.allocation);
    const auto storage = shared != pinned_tables().shared.end() ? shared->second.storage.lock() : nullptr;
    if (!storage) {
        return std::nullopt;
    }
    const auto hash_of = [&](const ByteRange& part) {
        const std::string_view all(static_cast<const char*>(storage->data()), storage->nbytes());
        return std::hash<std::string_view>()(all.substr(std::min<std::size_t>(part.offset, all.size()),
                                                        std::min(part.bytes, most_compared_bytes)));
    };
    const auto [last, is_first] = shared->second.uploads.try_emplace(range.offset);
    const auto [earlier, hash] = std::exchange(last->second, {range, hash_of(range)});
    return !is_first && hash != hash_of(earlier) ? std::optional(earlier) : std::nullopt;
}

}  // namespace

void note_host_read(DeviceWatch& watch, const at::Tensor& tensor, bool is_numpy) {
    if (!tensor.is_cpu() || is_opaque(tensor) || tensor.numel() == 0) {
        return;
    }
    if (is_numpy) {
        watch.note_if_pinned(tensor);
    }
    const ByteRange range = watch.range_of(tensor);
    if (range.allocation == 0) {
        return;
    }
    if (is_numpy) {
        const std::scoped_lock lock(pinned_tables().mutex);
        std::erase_if(pinned_tables().shared,
                      [](const auto& entry) { return entry.second.storage.expired(); });
        pinned_tables().shared.try_emplace(range.allocation, tensor.storage().getWeakStorageImpl());
    }
    const OperatorId called =
        pinned_tables().operator_id(watch.log, is_numpy ? "Tensor.numpy" : "Tensor.tolist");
    watch.log.append(OpLaunch{.operator_id = called, .reads = {range}});
}

void note_upload(DeviceWatch& watch, const ByteRange& range, GraphId captured_in) {
    if (captured_in != no_id) {
        const std::scoped_lock lock(pinned_tables().mutex);
        pinned_tables().captured_uploads.emplace(captured_in, range);
    } else if (const std::optional<ByteRange> changed = changed_since_last_upload(range)) {
        watch.log.append(OpLaunch{.operator_id = pinned_tables().operator_id(watch.log, numpy_write_operator),
                                  .writes = {*changed}});
    }
}

void note_uploads_of(DeviceWatch& watch, GraphId graph) {
    std::unique_lock lock(pinned_tables().mutex);
    const auto [first, last] = pinned_tables().captured_uploads.equal_range(graph);
    const std::vector<std::pair<GraphId, ByteRange>> uploads(first, last);
    lock.unlock();
    for (const auto& [id, range] : uploads) {
        note_upload(watch, range, no_id);
    }
}

}  // namespace graphstep
