#include "core/engine/record/tensor_table.h"

#include <algorithm>

#include "core/base/hash.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

std::uint64_t geometry_hash(const at::Tensor& tensor, StorageId storage, bool opaque) {
    std::uint64_t hash = mix(storage, static_cast<int>(tensor.scalar_type()));
    if (!opaque) {
        hash = mix(hash, tensor.storage_offset());
        for (const c10::IntArrayRef numbers : {tensor.sizes(), tensor.strides()}) {
            for (const std::int64_t number : numbers) {
                hash = mix(hash, number);
            }
        }
    }
    return hash;
}

}  // namespace

TensorTable::TensorTable(Recording& recording, StorageRegistry& registry, std::size_t expected_tensors,
                         bool keeps_values)
    : recording_(recording),
      registry_(registry),
      keeps_values_(keeps_values),
      run_number_(registry.begin_run()) {
    recording.state.memory.reserve(expected_tensors);
    tracks_.reserve(expected_tensors);
    dtypes_.reserve(expected_tensors);
}

StorageId TensorTable::intern_storage(const at::Tensor& tensor, StorageOrigin origin) {
    StorageRegistry::Entry& entry = registry_.entry_for(tensor);
    ChunkedVector<Storage>& storages = recording_.run.storages;
    if (entry.run != run_number_) {
        entry.run = run_number_;
        entry.id = static_cast<StorageId>(storages.size());
        const bool opaque = is_opaque(tensor);
        storages.push_back({.origin = origin,
                            .identity = origin == StorageOrigin::created ? 0 : entry.identity,
                            .bytes = opaque ? 0 : static_cast<std::int64_t>(tensor.storage().nbytes()),
                            .opaque = opaque,
                            .on_host = entry.placement == Placement::host});
        tracks_.push_back({.placement = entry.placement, .saved = origin == StorageOrigin::created});
        recording_.state.memory.push_back(origin == StorageOrigin::created ? Memory() : Memory::of(tensor));
    }
    return entry.id;
}

std::pair<TensorId, std::uint64_t> TensorTable::look_up(const at::Tensor& tensor, StorageId storage) const {
    const bool opaque = recording_.run.storages[storage].opaque;
    const auto is_it = [&](TensorId id) {
        const Tensor& known = recording_.run.tensors[id];
        return known.storage == storage &&
               (opaque || (has_geometry(tensor, known, dtypes_[id]) && known.conjugate == tensor.is_conj() &&
                           known.negative == tensor.is_neg()));
    };
    for (const TensorId id : tracks_[storage].first_tensors) {
        if (id == no_id || is_it(id)) {
            return {id, 0};
        }
    }
    for (std::uint64_t key = geometry_hash(tensor, storage, opaque);; ++key) {
        const auto slot = by_hash_.find(key);
        if (slot == by_hash_.end()) {
            return {no_id, key};
        }
        if (is_it(slot->second)) {
            return {slot->second, key};
        }
    }
}

TensorId TensorTable::find(const at::Tensor& tensor) const {
    const StorageId storage = find_storage(tensor);
    return storage == no_id ? no_id : look_up(tensor, storage).first;
}

TensorId TensorTable::intern(const at::Tensor& tensor, StorageOrigin origin) {
    const StorageId storage = intern_storage(tensor, origin);
    const auto [known, key] = look_up(tensor, storage);
    if (known != no_id) {
        return known;
    }
    const bool opaque = recording_.run.storages[storage].opaque;
    ChunkedVector<Tensor>& tensors = recording_.run.tensors;
    const auto id = static_cast<TensorId>(tensors.size());
    if (auto& first = tracks_[storage].first_tensors; first.back() == no_id) {
        *std::ranges::find(first, no_id) = id;
    } else {
        by_hash_.emplace(key, id);
    }
    Tensor& described = tensors.emplace_back(storage, dtype_name(tensor.scalar_type()));
    dtypes_.push_back(tensor.scalar_type());
    if (!tensor.is_nested()) {
        described.sizes = std::span(tensor.sizes());
    }
    if (!opaque) {
        described.offset = tensor.storage_offset();
        described.strides = std::span(tensor.strides());
        described.conjugate = tensor.is_conj();
        described.negative = tensor.is_neg();
    }
    return id;
}

StorageId TensorTable::find_storage(const at::Tensor& tensor) const {
    const StorageRegistry::Entry* entry = registry_.find(tensor);
    return entry != nullptr && entry->run == run_number_ ? entry->id : no_id;
}

std::vector<Memory> TensorTable::living_memory() const {
    std::vector<Memory> living(tracks_.size());
    for (const auto& [address, entry] : registry_.entries()) {
        if (entry.run == run_number_) {
            const c10::intrusive_ptr<c10::intrusive_ptr_target> target = entry.target.lock();
            if (target && !recording_.run.storages[entry.id].opaque) {
                living[entry.id].bytes = c10::intrusive_ptr<c10::StorageImpl>::reclaim_copy(
                    static_cast<c10::StorageImpl*>(target.get()));
            }
        }
    }
    return living;
}

void TensorTable::note_living_identities() {
    for (const auto& [address, entry] : registry_.entries()) {
        if (entry.run == run_number_ && !entry.target.expired() &&
            recording_.run.storages[entry.id].identity == 0) {
            recording_.run.storages.edit(entry.id).identity = entry.identity;
        }
    }
}

Placement TensorTable::placement(const at::Tensor& tensor, StorageId storage) const {
    return registry_.placement_apart(tensor).value_or(tracks_[storage].placement);
}

void TensorTable::place(const at::Tensor& tensor, StorageId storage, Placement placement) {
    if (tracks_[storage].placement != placement && !registry_.on_gpu) {
        tracks_[storage].placement = placement;
        registry_.entry_for(tensor).placement = placement;
        recording_.run.storages.edit(storage).on_host = placement == Placement::host;
    }
}

void TensorTable::before_write(StorageId storage) {
    Track& track = tracks_[storage];
    track.unfilled = false;
    if (!std::exchange(track.saved, true)) {
        Memory& start = recording_.state.memory[storage];
        recording_.undo_log.writes.push_back({storage, start, keeps_values_ ? start.clone() : start});
        start = recording_.undo_log.writes.back().before;
    }
}

void TensorTable::before_read(const at::Tensor& tensor, StorageId storage) {
    if (tracks_[storage].unfilled && tensor.numel() > 0) {
        make_constant(tensor, storage);
    }
}

void TensorTable::make_constant(const at::Tensor& tensor, StorageId storage) {
    recording_.run.storages.edit(storage).origin = StorageOrigin::constant;
    // Cloned at once, since NumPy may reuse the memory.
    recording_.state.memory[storage] = keeps_values_ ? Memory::of(tensor).clone() : Memory();
    tracks_[storage].saved = true;
    tracks_[storage].unfilled = false;
}

}  // namespace graphstep
