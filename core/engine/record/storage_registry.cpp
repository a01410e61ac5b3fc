#include "core/engine/record/storage_registry.h"

#include "core/engine/values/memory.h"

namespace graphstep {
namespace {

using Target = c10::intrusive_ptr_target;

Target* target_of(const at::Tensor& tensor) {
    if (is_opaque(tensor)) {
        return tensor.unsafeGetTensorImpl();
    }
    return tensor.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl();
}

c10::weak_intrusive_ptr<Target> weak_reference(Target* target) {
    c10::raw::weak_intrusive_ptr::incref(target);
    return c10::weak_intrusive_ptr<Target>::reclaim(target);
}

}  // namespace

StorageRegistry::Entry& StorageRegistry::entry_for(const at::Tensor& tensor) {
    if (storages_.size() >= size_to_sweep_at_) {
        forget_freed();
    }
    Target* target = target_of(tensor);
    Entry& entry = storages_[target];
    if (entry.identity == 0) {
        entry.target = weak_reference(target);
        entry.identity = ++last_identity_;
        entry.placement = Placement::device;
    }
    if (on_gpu) {
        entry.placement = placement_of(tensor);
    }
    return entry;
}

const StorageRegistry::Entry* StorageRegistry::find(const at::Tensor& tensor) const {
    const auto found = storages_.find(target_of(tensor));
    return found == storages_.end() ? nullptr : &found->second;
}

void StorageRegistry::set_apart(const at::Tensor& tensor, Placement placement) {
    Entry& entry = apart_[tensor.unsafeGetTensorImpl()];
    entry.target = weak_reference(tensor.unsafeGetTensorImpl());
    entry.placement = placement;
}

std::optional<Placement> StorageRegistry::placement_apart(const at::Tensor& tensor) const {
    if (apart_.empty()) {
        return std::nullopt;
    }
    const auto found = apart_.find(tensor.unsafeGetTensorImpl());
    return found == apart_.end() ? std::nullopt : std::optional(found->second.placement);
}

Placement StorageRegistry::placement_of(const at::Tensor& tensor) const {
    if (on_gpu) {
        return tensor.is_cpu() ? Placement::host : Placement::device;
    }
    const Entry* entry = find(tensor);
    return placement_apart(tensor).value_or(entry != nullptr ? entry->placement : Placement::device);
}

void StorageRegistry::forget_freed() {
    for (auto* entries : {&storages_, &apart_}) {
        for (auto entry = entries->begin(); entry != entries->end();) {
            entry = entry->second.target.expired() ? entries->erase(entry) : std::next(entry);
        }
    }
    size_to_sweep_at_ = 2 * storages_.size() + fewest_to_sweep;
}

int StorageRegistry::begin_run() {
    forget_freed();
    return runs_++;
}

}  // namespace graphstep
