#include "core/engine/values/residence.h"

#include <c10/core/CPUAllocator.h>

#include <array>

namespace graphstep {
namespace {

/// A storage is labelled by the allocator that it would resize with. That needs no table and no lock, and
/// ends with the storage.
class Label : public c10::Allocator {
public:
    c10::DataPtr allocate(std::size_t bytes) override { return c10::GetCPUAllocator()->allocate(bytes); }
    void copy_data(void* destination, const void* source, std::size_t bytes) const override {
        default_copy_data(destination, source, bytes);
    }
};

constexpr int residences = 4;

Label* label_of(int residence) {
    // Storages may outlive static objects.
    static auto* const all = new std::array<Label, residences>;
    return &all->at(residence);
}

bool can_be_labelled(const at::Tensor& tensor) {
    return tensor.defined() && tensor.is_cpu() && tensor.has_storage() &&
           !tensor.unsafeGetTensorImpl()->is_python_dispatch();
}

}  // namespace

Residence residence_of(const at::Tensor& tensor) {
    const c10::Allocator* allocator =
        can_be_labelled(tensor) ? tensor.unsafeGetTensorImpl()->unsafe_storage().allocator() : nullptr;
    for (int residence = 0; residence < residences; ++residence) {
        if (allocator == label_of(residence)) {
            return static_cast<Residence>(residence);
        }
    }
    return Residence::unknown;
}

void set_residence(const at::Tensor& tensor, Residence residence) {
    if (can_be_labelled(tensor)) {
        tensor.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl()->set_allocator(
            label_of(static_cast<int>(residence)));
    }
}

}  // namespace graphstep
