#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace graphstep::device {

using Bytes = std::span<std::byte>;

struct Allocation {
    /// In place of a device's index.
    static constexpr int pinned = -1;

    Bytes bytes;
    int device = pinned;
};

/// The memory that CUDA knows of: the devices', which is the host's too, and pinned memory. Any thread may
/// use it. Members throw `GpuError`.
class AddressSpace {
public:
    AddressSpace(int devices, std::size_t bytes_per_device)
        : capacity_(bytes_per_device), used_(static_cast<std::size_t>(devices)) {}

    /// `device` may be `Allocation::pinned`. Pages take no memory until they are written.
    void* allocate(int device, std::size_t size);
    void free(void* address);

    /// For memory that the caller owns. It does not count against a device's capacity.
    void add(Allocation allocation);
    /// Forgets the allocations that begin in the range, and says whether there were any.
    bool remove(Bytes range);
    void charge(int device, std::size_t size);
    void refund(int device, std::size_t size);

    std::optional<Allocation> find(const void* address) const;
    bool is_mapped(Bytes range) const;
    /// Grows whenever memory is given up.
    std::uint64_t removals() const;
    std::size_t capacity() const { return capacity_; }
    std::size_t available(int device) const;

private:
    mutable std::mutex mutex_;
    std::size_t capacity_;
    std::vector<std::size_t> used_;
    std::map<const std::byte*, Allocation> allocations_;
    std::uint64_t removals_ = 0;
};

}  // namespace graphstep::device
