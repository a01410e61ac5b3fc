#include <cstring>

#include "core/device/cpu_build/back_end.h"
#include "core/device/trace_hooks.h"

namespace graphstep::cpu_build {
namespace {

constexpr std::size_t block_granularity = 512;

std::size_t rounded_up(std::size_t size) {
    return (size + block_granularity - 1) / block_granularity * block_granularity;
}

/// Freed memory is kept for the next request of its size, since a graph may go on using it.
class PinnedAllocator : public c10::Allocator {
public:
    c10::DataPtr allocate(std::size_t size) override {
        const std::scoped_lock lock(mutex_);
        const std::size_t rounded = rounded_up(std::max<std::size_t>(size, 1));
        const auto cached = free_.extract(rounded);
        void* const address = cached ? cached.mapped() : with_torch_errors([&] {
            if (!the_gpu().current()->capture) {
                the_gpu().driver.require_safe_call();
            }
            return the_gpu().driver.memory.allocate(device::Allocation::pinned, rounded);
        });
        return {address, address, &free, c10::Device(c10::kCPU)};
    }
    void copy_data(void* to, const void* from, std::size_t size) const override {
        std::memcpy(to, from, size);
    }

private:
    static void free(void* address) {
        auto& self = static_cast<PinnedAllocator&>(pinned_allocator());
        const std::scoped_lock lock(self.mutex_);
        const std::optional<device::Allocation> allocation = the_gpu().driver.memory.find(address);
        if (allocation && !the_gpu().current()->capture) {
            self.free_.emplace(allocation->bytes.size(), address);
        }
    }

    std::mutex mutex_;
    std::multimap<std::size_t, void*> free_;
};

}  // namespace

// Neither is ever destroyed, since tensors outlive statics.
BlockAllocator& device_allocator() {
    static auto* const allocator = new BlockAllocator;
    return *allocator;
}

c10::Allocator& pinned_allocator() {
    static auto* const allocator = new PinnedAllocator;
    return *allocator;
}

c10::DataPtr BlockAllocator::allocate(std::size_t size) {
    const device::Stream& stream = *the_gpu().current();
    const c10::Device place(c10::kCUDA, static_cast<c10::DeviceIndex>(stream.device));
    if (size == 0) {
        return {nullptr, place};
    }
    const std::uint64_t capture = the_gpu().driver.capture_state(stream).id;
    std::unique_lock lock(mutex_);
    const Block wanted{capture_pools_.contains(capture) ? capture_pools_.at(capture) : 0, stream.number,
                       rounded_up(size), stream.device};
    const auto cached = free_.extract(wanted.key());
    void* const address = cached ? cached.mapped() : allocate_block(wanted);
    stats_[wanted.device].allocated_bytes[0].increase(wanted.size);
    if (const auto& listener = the_gpu().allocation_listener) {
        listener(
            {stream.device, static_cast<std::int64_t>(size), the_gpu().current_stream(), {wanted.pool, 0}});
    }
    lock.unlock();
    call_trace_hook(&TraceHooksTable::trace_gpu_memory_allocation, address);
    return {address, address, raw_deleter(), place};
}

void* BlockAllocator::allocate_block(const Block& wanted) {
    device::AddressSpace& memory = the_gpu().driver.memory;
    if (memory.available(wanted.device) < wanted.size && capture_pools_.empty()) {
        emptyCache({});
    }
    TORCH_CHECK_WITH(OutOfMemoryError, memory.available(wanted.device) >= wanted.size,
                     "CUDA out of memory. Tried to allocate ", wanted.size, " bytes. GPU ", wanted.device,
                     " has a total capacity of ", memory.capacity(), " bytes, of which ",
                     memory.available(wanted.device), " are free.");
    void* const address = with_torch_errors([&] { return memory.allocate(wanted.device, wanted.size); });
    blocks_.emplace(address, wanted);
    stats_[wanted.device].reserved_bytes[0].increase(wanted.size);
    return address;
}

c10::DeleterFnPtr BlockAllocator::raw_deleter() const {
    return [](void* address) { device_allocator().free(address); };
}

void BlockAllocator::free(void* address) {
    call_trace_hook(&TraceHooksTable::trace_gpu_memory_deallocation, address);
    const std::scoped_lock lock(mutex_);
    Block& block = blocks_.at(address);
    stats_[block.device].allocated_bytes[0].decrease(block.size);
    if (std::exchange(block.is_used_on_other_streams, false) && !capture_pools_.empty()) {
        held_back_.push_back(address);
    } else {
        free_.emplace(block.key(), address);
    }
}

void BlockAllocator::copy_data(void* to, const void* from, std::size_t size) const {
    with_torch_errors([&] {
        the_gpu().driver.launch(*the_gpu().current(),
                                {device::copy_node(true, true, size), [=] { std::memcpy(to, from, size); }});
    });
}

void BlockAllocator::emptyCache(c10::MempoolId_t /*pool*/) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(free_, [&](const auto& entry) {
        const Block block = blocks_.at(entry.second);
        if (pools_in_use_.contains(block.pool)) {
            return false;
        }
        the_gpu().driver.memory.free(entry.second);
        stats_[block.device].reserved_bytes[0].decrease(block.size);
        blocks_.erase(entry.second);
        return true;
    });
}

void BlockAllocator::recordStream(const c10::DataPtr& data, c10::Stream stream) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = blocks_.find(data.get()); found != blocks_.end()) {
        found->second.is_used_on_other_streams |= found->second.stream != stream.id();
    }
}

c10::CachingDeviceAllocator::DeviceStats BlockAllocator::getDeviceStats(c10::DeviceIndex device) {
    const std::scoped_lock lock(mutex_);
    return stats_[device];
}

void BlockAllocator::resetAccumulatedStats(c10::DeviceIndex device) {
    const std::scoped_lock lock(mutex_);
    stats_[device].allocated_bytes[0].reset_accumulated();
    stats_[device].reserved_bytes[0].reset_accumulated();
}

void BlockAllocator::resetPeakStats(c10::DeviceIndex device) {
    const std::scoped_lock lock(mutex_);
    stats_[device].allocated_bytes[0].reset_peak();
    stats_[device].reserved_bytes[0].reset_peak();
}

std::pair<std::size_t, std::size_t> BlockAllocator::getMemoryInfo(c10::DeviceIndex device) {
    return {the_gpu().driver.memory.available(device), the_gpu().driver.memory.capacity()};
}

void BlockAllocator::begin_capture(std::uint64_t capture, PoolId pool) {
    const std::scoped_lock lock(mutex_);
    capture_pools_[capture] = pool;
    pools_in_use_.insert(pool);
}

void BlockAllocator::end_capture(std::uint64_t capture) {
    const std::scoped_lock lock(mutex_);
    capture_pools_.erase(capture);
    if (capture_pools_.empty()) {
        for (void* address : std::exchange(held_back_, {})) {
            free_.emplace(blocks_.at(address).key(), address);
        }
    }
}

void BlockAllocator::release_pool(PoolId pool) {
    const std::scoped_lock lock(mutex_);
    pools_in_use_.extract(pool);
}

}  // namespace graphstep::cpu_build
