// Streams, events and stream capture.

#include <algorithm>

#include "core/device/runtime/calls.h"

using namespace graphstep;
using namespace graphstep::runtime;

device::Stream& graphstep::runtime::stream_of(cudaStream_t stream) {
    if (stream == cudaStreamPerThread) {
        thread_local std::map<int, device::Stream*> own_streams;
        device::Stream*& made = own_streams[current_device()];
        return *(made = made != nullptr ? made : &driver().new_stream(current_device(), true));
    }
    return stream == nullptr || stream == cudaStreamLegacy ? driver().legacy_stream(current_device())
                                                           : own<device::Stream>(stream);
}

namespace {

constexpr int highest_priority = -5;

/// A graph may outlive the handle.
std::shared_ptr<device::Event>& event_of(cudaEvent_t event) {
    return own<std::shared_ptr<device::Event>>(event);
}

cudaError_t capture_info(cudaStream_t handle, cudaStreamCaptureStatus* status, unsigned long long* id,
                         cudaGraph_t* graph, const cudaGraphNode_t** frontier,
                         const cudaGraphEdgeData** edges, std::size_t* count) {
    thread_local CaptureState state;
    const device::Stream& stream = stream_of(handle);
    state = driver().capture_state(stream);
    if (state.status == CaptureState::Status::active) {
        give(id, state.id);
        give(graph, graph != nullptr ? handle_of(driver().capturing_graph(stream)) : nullptr);
        give(frontier, reinterpret_cast<const cudaGraphNode_t*>(state.frontier.data()));
        give(edges, nullptr);
        give(count, state.frontier.size());
    }
    return give(status, static_cast<cudaStreamCaptureStatus>(state.status));
}

}  // namespace

CUDA_ENTRY cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    give(least, 0);
    return give(greatest, highest_priority);
}
CUDA_ENTRY cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
    return give(stream, reinterpret_cast<cudaStream_t>(
                            &driver().new_stream(current_device(), flags != cudaStreamNonBlocking,
                                                 std::clamp(priority, highest_priority, 0))));
}
CUDA_ENTRY cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
    return cudaStreamCreateWithPriority(stream, flags, 0);
}
CUDA_ENTRY cudaError_t cudaStreamCreate(cudaStream_t* stream) {
    return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}
CUDA_ENTRY cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) {
    return cudaSuccess;
}
CUDA_ENTRY cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
    return give(priority, stream_of(stream).priority);
}
CUDA_ENTRY cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return call([&] {
        require_no_skipped_kernel();
        driver().synchronize(stream_of(stream));
    });
}
CUDA_ENTRY cudaError_t cudaDeviceSynchronize() {
    return call([] {
        require_no_skipped_kernel();
        driver().synchronize_device(current_device());
    });
}
CUDA_ENTRY cudaError_t cudaStreamQuery(cudaStream_t stream) {
    return call([&] { return driver().is_done(stream_of(stream)) ? cudaSuccess : cudaErrorNotReady; });
}
CUDA_ENTRY cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    return call([&] { driver().wait(stream_of(stream), event_of(event), flags == cudaEventWaitExternal); });
}
CUDA_ENTRY cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
    return call([&] {
        driver().launch(stream_of(stream), {{CudaNodeKind::host_call}, [=] { function(argument); }});
    });
}
CUDA_ENTRY cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function,
                                             void* argument, unsigned /*flags*/) {
    return call([&] {
        driver().synchronize(stream_of(stream));
        function(stream, cudaSuccess, argument);
    });
}

CUDA_ENTRY cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
    return give(event, reinterpret_cast<cudaEvent_t>(new std::shared_ptr(
                           std::make_shared<device::Event>((flags & cudaEventDisableTiming) == 0))));
}
CUDA_ENTRY cudaError_t cudaEventCreate(cudaEvent_t* event) {
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}
CUDA_ENTRY cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return call([&] { delete &event_of(event); });
}
CUDA_ENTRY cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    return call(
        [&] { driver().record(event_of(event), stream_of(stream), flags == cudaEventRecordExternal); });
}
CUDA_ENTRY cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}
CUDA_ENTRY cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return call([&] { driver().synchronize(*event_of(event)); });
}
CUDA_ENTRY cudaError_t cudaEventQuery(cudaEvent_t event) {
    return call([&] { return driver().is_done(*event_of(event)) ? cudaSuccess : cudaErrorNotReady; });
}
CUDA_ENTRY cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return call([&] {
        const std::optional<float> elapsed = driver().elapsed_ms(*event_of(start), *event_of(end));
        return elapsed ? give(milliseconds, *elapsed) : cudaErrorNotReady;
    });
}

CUDA_ENTRY cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
    return give(mode, static_cast<cudaStreamCaptureMode>(
                          driver().exchange_thread_mode(static_cast<device::CaptureMode>(*mode))));
}
CUDA_ENTRY cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
    return call([&] { driver().begin_capture(stream_of(stream), static_cast<device::CaptureMode>(mode)); });
}
CUDA_ENTRY cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
    *graph = nullptr;
    return call([&] {
        *graph = handle_of(driver().end_capture(stream_of(stream)));
        require_no_skipped_kernel();
    });
}
CUDA_ENTRY cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
    return give(status,
                static_cast<cudaStreamCaptureStatus>(driver().capture_state(stream_of(stream)).status));
}

#if CUDART_VERSION >= 13000
CUDA_ENTRY cudaError_t cudaStreamGetCaptureInfo(
#else
// The header gives this one the suffix _v2.
CUDA_ENTRY cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                                unsigned long long* id, cudaGraph_t* graph,
                                                const cudaGraphNode_t** frontier, std::size_t* count) {
    return capture_info(stream, status, id, graph, frontier, nullptr, count);
}
CUDA_ENTRY cudaError_t cudaStreamGetCaptureInfo_v3(
#endif
    cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id, cudaGraph_t* graph,
    const cudaGraphNode_t** frontier, const cudaGraphEdgeData** edges, std::size_t* count) {
    return capture_info(stream, status, id, graph, frontier, edges, count);
}
