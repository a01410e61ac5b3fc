#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/flat_hash_map.h>

#include <optional>

#include "core/trace/ids.h"

namespace graphstep {

/// Where a tensor would be if the model ran on a GPU.
enum class Placement {
    device,
    host,
    /// Made by a factory that C++ called, or held by the model as neither parameter nor buffer. It counts as
    /// on the device, unless it is first used with host tensors.
    undecided,
};

/// Remembers storages from run to run without keeping their contents alive.
class StorageRegistry {
public:
    struct Entry {
        /// Holds the address, which could otherwise be reused for another storage.
        c10::weak_intrusive_ptr<c10::intrusive_ptr_target> target{
            c10::intrusive_ptr<c10::intrusive_ptr_target>()};
        std::int64_t identity = 0;
        Placement placement = Placement::device;
        /// The latest run that met it, and its id there.
        int run = no_id;
        StorageId id = no_id;
    };

    /// Adds an entry if there is none. The reference lasts until the next call.
    Entry& entry_for(const at::Tensor& tensor);
    /// Null if no run has met the tensor's storage.
    const Entry* find(const at::Tensor& tensor) const;
    const ska::flat_hash_map<const void*, Entry>& entries() const { return storages_; }

    /// Gives one tensor a placement that differs from its storage's. On a CPU, moving a tensor between
    /// host and device copies nothing, so both ends share a storage.
    void set_apart(const at::Tensor& tensor, Placement placement);
    std::optional<Placement> placement_apart(const at::Tensor& tensor) const;
    Placement placement_of(const at::Tensor& tensor) const;

    /// Forgets what has been freed, and returns a number for the next run.
    int begin_run();

    /// In a run on a GPU nothing has to be tracked: a tensor is where it says it is.
    bool on_gpu = false;

private:
    /// Each weak reference keeps a `StorageImpl` allocated, so a long run must not keep them all.
    static constexpr std::size_t fewest_to_sweep = 64;

    void forget_freed();

    std::size_t size_to_sweep_at_ = fewest_to_sweep;
    ska::flat_hash_map<const void*, Entry> storages_;
    ska::flat_hash_map<const void*, Entry> apart_;
    std::int64_t last_identity_ = 0;
    int runs_ = 0;
};

}  // namespace graphstep
