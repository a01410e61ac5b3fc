// graphstep._virtual for a CUDA build of PyTorch, which runs on the stand-in runtime as it is.

#include <ATen/core/CachingHostAllocator.h>
#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <Python.h>
#include <c10/cuda/CUDAStream.h>

#include "core/device/virtual_gpu.h"

// The stand-in runtime's, which has been loaded by now.
extern "C" graphstep::device::Driver* graphstep_runtime_driver();
extern "C" cudaError_t graphstep_skipped_kernel_error();

namespace graphstep {
namespace {

class CudaBuild : public VirtualGpu {
public:
    using VirtualGpu::VirtualGpu;

    bool is_cuda_build() const override { return true; }

    device::Stream& current_stream(int device) override {
        cudaStream_t stream = c10::cuda::getCurrentCUDAStream(static_cast<c10::DeviceIndex>(device)).stream();
        return stream == nullptr ? driver.legacy_stream(device) : *reinterpret_cast<device::Stream*>(stream);
    }

    std::function<PhiloxState()> draw(const at::Generator& generator) override {
        constexpr std::uint64_t least_increment = 4;
        auto* const cuda = at::check_generator<at::CUDAGeneratorImpl>(generator);
        const std::scoped_lock lock(cuda->mutex_);
        return [state = cuda->philox_cuda_state(least_increment)] {
            // A replay puts its seed and offset into device memory first.
            return state.captured_ ? PhiloxState{static_cast<std::uint64_t>(*state.seed_.ptr),
                                                 *state.offset_.ptr + state.offset_intragraph_}
                                   : PhiloxState{state.seed_.val, state.offset_.val};
        };
    }

    bool reset_rnn_state(const at::Generator& generator) override {
        return at::check_generator<at::CUDAGeneratorImpl>(generator)->reset_rnn_state();
    }

    void before_hidden_sync() override {
        if (c10::cuda::warning_state().get_sync_debug_mode() != c10::cuda::SyncDebugMode::L_DISABLED) {
            c10::cuda::warn_or_error_on_sync();
        }
    }

    void record_pinned_use(const at::Tensor& pinned, int device) override {
        at::getHostAllocator(at::kCUDA)->record_event(
            pinned.data_ptr(), pinned.storage().data_ptr().get_context(),
            c10::cuda::getCurrentCUDAStream(static_cast<c10::DeviceIndex>(device)).unwrap());
    }

    void require_no_skipped_kernel() override { C10_CUDA_CHECK(graphstep_skipped_kernel_error()); }
};

PyObject* adapter(PyObject* /*module*/, PyObject* /*arguments*/) {
    static VirtualGpu* const gpu = new CudaBuild(*graphstep_runtime_driver());
    return PyCapsule_New(gpu, virtual_gpu_capsule, nullptr);
}

}  // namespace
}  // namespace graphstep

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python chooses the name
PyMODINIT_FUNC PyInit__virtual() {
    static std::array<PyMethodDef, 2> functions{
        {{"adapter", &graphstep::adapter, METH_NOARGS, "Returns the `VirtualGpu` in a capsule."}, {}}};
    static PyModuleDef definition{PyModuleDef_HEAD_INIT, "_virtual", nullptr, 0, functions.data()};
    return PyModule_Create(&definition);
}
