#pragma once

#include <ATen/core/Generator.h>
#include <c10/core/CachingDeviceAllocator.h>

#include <set>

#include "core/device/driver/driver_gpu.h"
#include "core/device/torch_errors.h"
#include "core/device/virtual_gpu.h"

// The "cuda" device for a PyTorch that was built without one: small versions of its allocators, generator and
// graph, on the virtual GPU's driver.
namespace graphstep::cpu_build {

device::DriverGpu& the_gpu();
/// Must be called before PyTorch first asks whether it has CUDA.
void register_device(device::DriverOptions options);
/// The ops that only handle memory, and so have no kernel to borrow from the CPU.
void register_memory_ops();

/// 0 is the pool outside graphs.
using PoolId = std::uint64_t;

/// As PyTorch's caching allocator, but it never splits a block: a freed one is handed out again for the same
/// size, on the stream and in the pool that it came from.
class BlockAllocator : public c10::DeviceAllocator {
public:
    c10::DataPtr allocate(std::size_t size) override;
    c10::DeleterFnPtr raw_deleter() const override;
    void copy_data(void* to, const void* from, std::size_t size) const override;
    bool initialized() override { return true; }
    void emptyCache(c10::MempoolId_t /*pool*/) override;
    void recordStream(const c10::DataPtr& data, c10::Stream stream) override;
    c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override;
    void resetAccumulatedStats(c10::DeviceIndex device) override;
    void resetPeakStats(c10::DeviceIndex device) override;
    std::pair<std::size_t, std::size_t> getMemoryInfo(c10::DeviceIndex device) override;

    /// Until `end_capture`, what is allocated on the capture's streams comes from the pool. The pool keeps
    /// its free blocks until each such call has had its `release_pool`.
    void begin_capture(std::uint64_t capture, PoolId pool);
    void end_capture(std::uint64_t capture);
    void release_pool(PoolId pool);

private:
    struct Block {
        PoolId pool;
        std::uint32_t stream;
        std::size_t size;
        int device;
        bool is_used_on_other_streams = false;

        auto key() const { return std::tuple(pool, stream, size); }
    };

    void* allocate_block(const Block& wanted);
    void free(void* address);

    std::recursive_mutex mutex_;
    std::map<void*, Block> blocks_;
    std::multimap<std::tuple<PoolId, std::uint32_t, std::size_t>, void*> free_;
    /// Freed during a capture whose other streams may still use them.
    std::vector<void*> held_back_;
    std::map<std::uint64_t, PoolId> capture_pools_;
    std::multiset<PoolId> pools_in_use_;
    std::map<int, c10::CachingDeviceAllocator::DeviceStats> stats_;
};

BlockAllocator& device_allocator();
c10::Allocator& pinned_allocator();

const at::Generator& default_generator(int device);
at::Generator new_generator(int device);
/// As `VirtualGpu`'s.
std::function<PhiloxState()> draw(const at::Generator& generator);
bool reset_rnn_state(const at::Generator& generator);

struct GeneratorState;

/// As `at::cuda::CUDAGraph`.
class PoolGraph : public device::DriverGraph {
public:
    PoolGraph();
    PoolGraph(const PoolGraph&) = delete;
    PoolGraph& operator=(const PoolGraph&) = delete;
    ~PoolGraph() override;

    void add_generator(const at::Generator& generator) override;
    void begin_in(device::CaptureMode mode) override;
    void end() override;
    void launch() override;

    /// May be changed before the capture, to share another graph's.
    PoolId pool;

private:
    std::uint64_t capture_id_ = 0;
    std::vector<std::shared_ptr<GeneratorState>> generators_;
};

PoolId new_pool();

}  // namespace graphstep::cpu_build
