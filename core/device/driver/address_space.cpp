#include "core/device/driver/address_space.h"

#include <sys/mman.h>

#include "core/device/driver/errors.h"

namespace graphstep::device {

void* AddressSpace::allocate(int device, std::size_t size) {
    if (size == 0) {
        return nullptr;
    }
    charge(device, size);
    void* const address =
        ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address == MAP_FAILED) {
        refund(device, size);
        fail(cuda_error::out_of_memory);
    }
    add({{static_cast<std::byte*>(address), size}, device});
    return address;
}

void AddressSpace::free(void* address) {
    if (address == nullptr) {
        return;
    }
    const std::optional<Allocation> allocation = find(address);
    if (!allocation || allocation->bytes.data() != address || !remove(allocation->bytes)) {
        fail(cuda_error::invalid_value);
    }
    refund(allocation->device, allocation->bytes.size());
    ::munmap(address, allocation->bytes.size());
}

void AddressSpace::add(Allocation allocation) {
    const std::scoped_lock lock(mutex_);
    allocations_[allocation.bytes.data()] = allocation;
}

bool AddressSpace::remove(Bytes range) {
    const std::scoped_lock lock(mutex_);
    const std::size_t count = allocations_.size();
    allocations_.erase(allocations_.lower_bound(range.data()),
                       allocations_.lower_bound(range.data() + range.size()));
    ++removals_;
    return allocations_.size() < count;
}

void AddressSpace::charge(int device, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    if (device != Allocation::pinned) {
        if (size > capacity_ - used_.at(device)) {
            fail(cuda_error::out_of_memory);
        }
        used_[device] += size;
    }
}

void AddressSpace::refund(int device, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    if (device != Allocation::pinned) {
        used_.at(device) -= size;
    }
}

std::optional<Allocation> AddressSpace::find(const void* address) const {
    const std::scoped_lock lock(mutex_);
    const auto after = allocations_.upper_bound(static_cast<const std::byte*>(address));
    if (after == allocations_.begin()) {
        return std::nullopt;
    }
    const Allocation& before = std::prev(after)->second;
    return address < before.bytes.data() + before.bytes.size() ? std::optional(before) : std::nullopt;
}

bool AddressSpace::is_mapped(Bytes range) const {
    // An expandable segment is many allocations side by side.
    for (const std::byte* next = range.data(); next < range.data() + range.size();) {
        const std::optional<Allocation> allocation = find(next);
        if (!allocation) {
            return false;
        }
        next = allocation->bytes.data() + allocation->bytes.size();
    }
    return true;
}

std::uint64_t AddressSpace::removals() const {
    const std::scoped_lock lock(mutex_);
    return removals_;
}

std::size_t AddressSpace::available(int device) const {
    const std::scoped_lock lock(mutex_);
    return capacity_ - used_.at(device);
}

}  // namespace graphstep::device
