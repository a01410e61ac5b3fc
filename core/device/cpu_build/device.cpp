// What makes "cuda" a device to PyTorch's C++: its guard and its hooks.

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/version.h>

#include <deque>
#include <map>

#include "core/device/cpu_build/back_end.h"
#include "core/device/trace_hooks.h"

namespace graphstep::cpu_build {
namespace {

using device::DriverGpu;
using EventHolder = std::shared_ptr<device::Event>;

struct PoolGpu : DriverGpu {
    using DriverGpu::DriverGpu;

    void empty_cache() override {
        DriverGpu::empty_cache();
        device_allocator().emptyCache({});
    }
    bool reset_rnn_state(const at::Generator& generator) override {
        return cpu_build::reset_rnn_state(generator);
    }
    std::unique_ptr<CudaGraph> new_graph() override { return std::make_unique<PoolGraph>(); }
};

DriverGpu* started_gpu = nullptr;

device::Driver& driver() {
    return started_gpu->driver;
}

int index_or_current(c10::DeviceIndex index) {
    return with_torch_errors([&] {
        return driver()
            .legacy_stream(index < 0 ? DriverGpu::current_device() : static_cast<unsigned char>(index))
            .device;
    });
}

c10::Device torch_device(int index) {
    return {c10::kCUDA, static_cast<c10::DeviceIndex>(index)};
}

/// As in a CUDA build, each device's default stream has the id 0.
device::Stream& stream_of(const c10::Stream& stream) {
    return stream.id() == 0 ? driver().legacy_stream(index_or_current(stream.device_index()))
                            : driver().stream(stream.id());
}

c10::Stream torch_stream(const device::Stream& stream) {
    return c10::Stream(c10::Stream::UNSAFE, torch_device(stream.device),
                       stream.is_legacy() ? 0 : stream.number);
}

const EventHolder& event_of(void* event) {
    return *static_cast<EventHolder*>(event);
}

struct Guard : c10::impl::DeviceGuardImplInterface {
    c10::DeviceType type() const override { return c10::kCUDA; }
    c10::Device exchangeDevice(c10::Device device) const override {
        return torch_device(std::exchange(DriverGpu::current_device(), index_or_current(device.index())));
    }
    c10::Device getDevice() const override { return torch_device(DriverGpu::current_device()); }
    void setDevice(c10::Device device) const override { exchangeDevice(device); }
    void uncheckedSetDevice(c10::Device device) const noexcept override {
        DriverGpu::current_device() = static_cast<unsigned char>(device.index());
    }
    c10::DeviceIndex deviceCount() const noexcept override {
        return static_cast<c10::DeviceIndex>(driver().device_count());
    }

    c10::Stream getStream(c10::Device device) const override {
        return torch_stream(*the_gpu().current(index_or_current(device.index())));
    }
    c10::Stream getDefaultStream(c10::Device device) const override {
        return torch_stream(driver().legacy_stream(index_or_current(device.index())));
    }
    c10::Stream getNewStream(c10::Device device, int priority) const override {
        return torch_stream(driver().new_stream(index_or_current(device.index()), false, priority));
    }
    /// As in PyTorch, each device has 32, which are given out in turn.
    c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*is_high_priority*/) const override {
        constexpr std::size_t pool_size = 32;
        static std::mutex mutex;
        static std::map<int, std::deque<c10::Stream>> pools;
        const std::scoped_lock lock(mutex);
        std::deque<c10::Stream>& pool = pools[index_or_current(device.index())];
        pool.push_back(pool.size() < pool_size ? getNewStream(device, 0) : pool.front());
        if (pool.size() > pool_size) {
            pool.pop_front();
        }
        return pool.back();
    }
    c10::Stream exchangeStream(c10::Stream stream) const override {
        device::Stream& next = stream_of(stream);
        return torch_stream(*std::exchange(the_gpu().current(next.device), &next));
    }
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 13
    bool isStreamCapturing(const c10::Stream& stream) const override {
        return driver().capture_state(stream_of(stream)).status != CaptureState::Status::none;
    }
#endif
    bool queryStream(const c10::Stream& stream) const override {
        return with_torch_errors([&] { return driver().is_done(stream_of(stream)); });
    }
    void synchronizeStream(const c10::Stream& stream) const override {
        with_torch_errors([&] { driver().synchronize(stream_of(stream)); });
        call_trace_hook(&TraceHooksTable::trace_gpu_stream_synchronization, stream_of(stream));
    }
    void synchronizeDevice(c10::DeviceIndex device) const override {
        with_torch_errors([&] { driver().synchronize_device(index_or_current(device)); });
        call_trace_hook(&TraceHooksTable::trace_gpu_device_synchronization);
    }
    void recordDataPtrOnStream(const c10::DataPtr& data, const c10::Stream& stream) const override {
        device_allocator().recordStream(data, stream);
    }

    void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
        call_trace_hook(&TraceHooksTable::trace_gpu_event_deletion, event);
        delete static_cast<EventHolder*>(event);
    }
    void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*device*/,
                c10::EventFlag flag) const override {
        if (*event == nullptr) {
            *event =
                new EventHolder(std::make_shared<device::Event>(flag == c10::EventFlag::BACKEND_DEFAULT));
        }
        with_torch_errors([&] { driver().record(event_of(*event), stream_of(stream)); });
        call_trace_hook(&TraceHooksTable::trace_gpu_event_record, *event, stream_of(stream));
    }
    void block(void* event, const c10::Stream& stream) const override {
        if (event != nullptr) {
            with_torch_errors([&] { driver().wait(stream_of(stream), event_of(event)); });
            call_trace_hook(&TraceHooksTable::trace_gpu_event_wait, event, stream_of(stream));
        }
    }
    bool queryEvent(void* event) const override {
        return event == nullptr || with_torch_errors([&] { return driver().is_done(*event_of(event)); });
    }
    void synchronizeEvent(void* event) const override {
        if (event != nullptr) {
            with_torch_errors([&] { driver().synchronize(*event_of(event)); });
            call_trace_hook(&TraceHooksTable::trace_gpu_event_synchronization, event);
        }
    }
    double elapsedTime(void* start, void* end, c10::DeviceIndex /*device*/) const override {
        const std::optional<float> elapsed =
            with_torch_errors([&] { return driver().elapsed_ms(*event_of(start), *event_of(end)); });
        TORCH_CHECK(elapsed, "Both events must be completed before calculating elapsed time.");
        return elapsed.value_or(0);
    }
};

struct Hooks : at::CUDAHooksInterface {
    void init() const override {}
    bool hasCUDA() const override { return true; }
    bool isBuilt() const override { return true; }
    bool isAvailable() const override { return true; }
    bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
    c10::DeviceIndex deviceCount() const override { return Guard().deviceCount(); }
    c10::DeviceIndex getCurrentDevice() const override { return Guard().getDevice().index(); }
    c10::DeviceIndex current_device() const override { return getCurrentDevice(); }
    int getNumGPUs() const override { return driver().device_count(); }
    std::string showConfig() const override { return std::string("  - ") + virtual_gpu_name + "\n"; }
    const at::Generator& getDefaultGenerator(c10::DeviceIndex device) const override {
        return default_generator(index_or_current(device));
    }
    at::Generator getNewGenerator(c10::DeviceIndex device) const override {
        return new_generator(index_or_current(device));
    }
    c10::Allocator* getCUDADeviceAllocator() const override { return &device_allocator(); }
    c10::Allocator* getPinnedMemoryAllocator() const override { return &pinned_allocator(); }
    bool isPinnedPtr(const void* address) const override {
        const std::optional<device::Allocation> allocation = driver().memory.find(address);
        return allocation && allocation->device == device::Allocation::pinned;
    }
    at::Device getDeviceFromPtr(void* address) const override {
        return torch_device(driver().memory.find(address).value_or(device::Allocation()).device);
    }
};

}  // namespace

DriverGpu& the_gpu() {
    return *started_gpu;
}

void register_device(device::DriverOptions options) {
    started_gpu = new PoolGpu(options);
    at::CUDAHooksRegistry()->Register(
        "CUDAHooks", [](at::CUDAHooksArgs /*arguments*/) { return std::make_unique<Hooks>(); });
    static const c10::impl::DeviceGuardImplRegistrar guard(c10::kCUDA, new Guard);
    c10::SetAllocator(c10::kCUDA, &device_allocator());
}

}  // namespace graphstep::cpu_build
