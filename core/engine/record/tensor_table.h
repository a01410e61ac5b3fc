#pragma once

#include <c10/util/flat_hash_map.h>

#include <array>

#include "core/engine/record/recording.h"
#include "core/engine/record/storage_registry.h"

namespace graphstep {

/// Numbers the storages and tensors of one run, and keeps the values that its replay will start from.
/// A tensor is known by storage and geometry, because autograd hands saved tensors back in new wrappers.
class TensorTable {
public:
    /// Unless it `keeps_values`, it touches no tensor's memory, and the run cannot be replayed.
    TensorTable(Recording& recording, StorageRegistry& registry, std::size_t expected_tensors,
                bool keeps_values);

    /// `origin` applies if this run has not met the storage yet.
    TensorId intern(const at::Tensor& tensor, StorageOrigin origin);
    /// `no_id` unless this run has met the tensor.
    TensorId find(const at::Tensor& tensor) const;
    StorageId find_storage(const at::Tensor& tensor) const;

    std::vector<Memory> living_memory() const;
    /// At the run's end. What it has made and freed keeps the identity 0, so that later runs can share its
    /// row.
    void note_living_identities();

    Placement placement(const at::Tensor& tensor, StorageId storage) const;
    void place(const at::Tensor& tensor, StorageId storage, Placement placement);

    /// Saves what the storage holds, unless a replay can make that by itself.
    void before_write(StorageId storage);
    void mark_unfilled(StorageId storage) { tracks_[storage].unfilled = true; }
    /// Memory that is read though no op has filled it was filled through a pointer, so it is a constant.
    void before_read(const at::Tensor& tensor, StorageId storage);
    void make_constant(const at::Tensor& tensor, StorageId storage);

private:
    struct Track {
        Placement placement = Placement::device;
        bool saved = false;
        bool unfilled = false;
        /// The first three tensors on the storage. Most storages have no more, and looking the others up in
        /// `by_hash_` is slow.
        std::array<TensorId, 3> first_tensors{no_id, no_id, no_id};
    };

    /// The tensor's id or `no_id`, and its key if it has or needs one.
    std::pair<TensorId, std::uint64_t> look_up(const at::Tensor& tensor, StorageId storage) const;
    StorageId intern_storage(const at::Tensor& tensor, StorageOrigin origin);

    Recording& recording_;
    StorageRegistry& registry_;
    bool keeps_values_;
    int run_number_;
    std::vector<Track> tracks_;
    std::vector<c10::ScalarType> dtypes_;
    ska::flat_hash_map<std::uint64_t, TensorId> by_hash_;
};

}  // namespace graphstep
