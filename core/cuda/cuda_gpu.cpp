#include "core/cuda/cuda_gpu.h"

#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>

#include <mutex>

#include "core/cuda/cublas_workspaces.h"
#include "core/cuda/cuda_calls.h"
#include "core/cuda/cupti_profiler.h"
#include "core/cuda/torch_graph.h"
#include "core/gpu/errors.h"

namespace graphstep {
namespace {

static_assert(cuda_error::invalid_value == cudaErrorInvalidValue &&
              cuda_error::out_of_memory == cudaErrorMemoryAllocation &&
              cuda_error::invalid_device == cudaErrorInvalidDevice &&
              cuda_error::invalid_handle == cudaErrorInvalidResourceHandle &&
              cuda_error::illegal_state == cudaErrorIllegalState &&
              cuda_error::not_supported == cudaErrorNotSupported &&
              cuda_error::illegal_address == cudaErrorIllegalAddress &&
              cuda_error::device_assert == cudaErrorAssert &&
              cuda_error::capture_unsupported == cudaErrorStreamCaptureUnsupported &&
              cuda_error::capture_invalidated == cudaErrorStreamCaptureInvalidated &&
              cuda_error::capture_merge == cudaErrorStreamCaptureMerge &&
              cuda_error::capture_unmatched == cudaErrorStreamCaptureUnmatched &&
              cuda_error::capture_unjoined == cudaErrorStreamCaptureUnjoined &&
              cuda_error::capture_isolation == cudaErrorStreamCaptureIsolation &&
              cuda_error::capture_implicit == cudaErrorStreamCaptureImplicit &&
              cuda_error::captured_event == cudaErrorCapturedEvent &&
              cuda_error::capture_wrong_thread == cudaErrorStreamCaptureWrongThread);

std::string version_text(int version) {
    return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

cudaStream_t native(StreamHandle stream) {
    return static_cast<cudaStream_t>(stream);
}

class CudaGpu : public Gpu {
public:
    GpuFacts facts() override {
        cudaDeviceProp properties{};
        int driver = 0;
        int runtime = 0;
        require_success(cudaGetDeviceProperties(&properties, 0));
        require_success(cudaDriverGetVersion(&driver));
        require_success(cudaRuntimeGetVersion(&runtime));
        return {properties.name, static_cast<std::int64_t>(properties.totalGlobalMem), version_text(driver),
                version_text(runtime)};
    }

    std::string error_text(int code) override { return cudaGetErrorString(static_cast<cudaError_t>(code)); }
    void synchronize() override { require_success(cudaDeviceSynchronize()); }

    void empty_cache() override {
        through_torch([] { c10::cuda::CUDACachingAllocator::emptyCache(); });
    }

    void on_allocation(std::function<void(const BlockInfo&)> listener) override {
        c10::cuda::CUDACachingAllocator::attachAllocatorTraceTracker(
            [listener = std::move(listener)](const auto& entry) {
                if (entry.action_ == std::decay_t<decltype(entry)>::ALLOC) {
                    listener({entry.device_, static_cast<std::int64_t>(entry.size_), entry.stream_,
                              entry.mempool_});
                }
            });
    }

    void free_workspaces(StreamHandle stream) override { free_cublas_workspaces(native(stream)); }

    bool reset_rnn_state(const at::Generator& generator) override {
        return generator.get<at::CUDAGeneratorImpl>()->reset_rnn_state();
    }

    // PyTorch's own streams come from a small pool that the model draws from too.
    StreamHandle new_stream() override {
        cudaStream_t stream = nullptr;
        require_success(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        return stream;
    }

    StreamHandle current_stream() override {
        const c10::cuda::CUDAStream current = c10::cuda::getCurrentCUDAStream();
        const std::scoped_lock lock(mutex_);
        return known_streams_.insert_or_assign(current.stream(), current).first->first;
    }

    void set_current_stream(StreamHandle stream) override {
        const std::scoped_lock lock(mutex_);
        const auto known = known_streams_.find(stream);
        c10::cuda::setCurrentCUDAStream(
            known != known_streams_.end()
                ? known->second
                : c10::cuda::getStreamFromExternal(native(stream), c10::cuda::current_device()));
    }

    StreamHandle handle_of(int device, std::int64_t id) override {
        return c10::cuda::CUDAStream::unpack3(id, static_cast<c10::DeviceIndex>(device), c10::kCUDA).stream();
    }

    EventHandle record(StreamHandle stream) override {
        cudaEvent_t event = nullptr;
        require_success(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
        EventHandle handle(event, [](cudaEvent_t made) { succeeded(cudaEventDestroy(made)); });
        require_success(cudaEventRecord(event, native(stream)));
        return handle;
    }

    void wait(StreamHandle stream, const EventHandle& event) override {
        require_success(cudaStreamWaitEvent(native(stream), static_cast<cudaEvent_t>(event.get()), 0));
    }

    CaptureState capture_state(StreamHandle stream) override {
        cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
        if (!succeeded(cudaStreamIsCapturing(native(stream), &status)) ||
            status == cudaStreamCaptureStatusNone) {
            return {};
        }
        if (status != cudaStreamCaptureStatusActive) {
            return {CaptureState::Status::invalidated};
        }
        unsigned long long id = 0;
        const cudaGraphNode_t* frontier = nullptr;
        // Leaving the edges' data out is an error once any edge has some.
        const cudaGraphEdgeData* edges = nullptr;
        std::size_t count = 0;
#if CUDART_VERSION >= 13000
        require_success(
            cudaStreamGetCaptureInfo(native(stream), &status, &id, nullptr, &frontier, &edges, &count));
#else
        require_success(
            cudaStreamGetCaptureInfo_v3(native(stream), &status, &id, nullptr, &frontier, &edges, &count));
#endif
        return {CaptureState::Status::active, id, {frontier, frontier + count}};
    }

    bool is_done(const EventHandle& event) override {
        const cudaError_t result = cudaEventQuery(static_cast<cudaEvent_t>(event.get()));
        if (result != cudaErrorNotReady) {
            require_success(result);
        }
        return succeeded(result);
    }

    void synchronize_event(const EventHandle& event) override {
        require_success(cudaEventSynchronize(static_cast<cudaEvent_t>(event.get())));
    }

    bool exchange_relaxed_mode(bool is_relaxed) override {
        // The mode that the thread had before, which it gets back.
        thread_local cudaStreamCaptureMode strict = cudaStreamCaptureModeGlobal;
        cudaStreamCaptureMode mode = is_relaxed ? cudaStreamCaptureModeRelaxed : strict;
        require_success(cudaThreadExchangeStreamCaptureMode(&mode));
        strict = mode == cudaStreamCaptureModeRelaxed ? strict : mode;
        return mode == cudaStreamCaptureModeRelaxed;
    }

    std::shared_ptr<void> allocate(std::int64_t bytes, bool is_pinned) override {
        void* address = nullptr;
        require_success(is_pinned ? cudaHostAlloc(&address, bytes, cudaHostAllocPortable)
                                  : cudaMalloc(&address, bytes));
        return {address, [=](void* made) { succeeded(is_pinned ? cudaFreeHost(made) : cudaFree(made)); }};
    }

    std::int64_t free_bytes() override {
        std::size_t available = 0;
        std::size_t total = 0;
        require_success(cudaMemGetInfo(&available, &total));
        return static_cast<std::int64_t>(available);
    }

    bool is_mapped(const void* address) override {
        cudaPointerAttributes attributes{};
        return succeeded(cudaPointerGetAttributes(&attributes, address)) &&
               attributes.type != cudaMemoryTypeUnregistered;
    }

    void copy(void* to, const void* from, std::int64_t bytes, StreamHandle stream) override {
        require_success(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, native(stream)));
    }

    std::unique_ptr<CudaGraph> new_graph() override { return new_torch_graph(); }
    std::unique_ptr<Profiler> start_profiler() override { return start_cupti_profiler(); }

private:
    std::mutex mutex_;
    /// PyTorch's name for each stream that has been current. Wrapped anew, a stream would compare unequal.
    std::map<StreamHandle, c10::cuda::CUDAStream> known_streams_;
};

}  // namespace

Gpu& open_cuda_gpu() {
    int driver = 0;
    if (!succeeded(cudaDriverGetVersion(&driver)) || driver == 0) {
        throw GpuError(cudaErrorInsufficientDriver, "no NVIDIA driver is installed");
    }
    int count = 0;
    if (const cudaError_t result = cudaGetDeviceCount(&count); !succeeded(result) || count == 0) {
        throw GpuError(result, result == cudaErrorInsufficientDriver
                                   ? "the NVIDIA driver supports CUDA " + version_text(driver) +
                                         ", and PyTorch needs " + version_text(CUDART_VERSION)
                               : result == cudaSuccess || result == cudaErrorNoDevice
                                   ? "the NVIDIA driver finds no GPU; see nvidia-smi and CUDA_VISIBLE_DEVICES"
                                   : std::string("CUDA does not start: ") + cudaGetErrorString(result));
    }
    if (c10::cuda::CUDACachingAllocator::name() == "cudaMallocAsync") {
        throw GpuError(
            0,
            "PyTorch's cudaMallocAsync allocator makes graphs that cannot be stepped through; take "
            "backend:cudaMallocAsync out of PYTORCH_CUDA_ALLOC_CONF");
    }
    static CudaGpu gpu;
    return gpu;
}

}  // namespace graphstep
