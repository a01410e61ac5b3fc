// _fake_gpu, which must be imported before PyTorch asks whether it has CUDA.

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <pybind11/pybind11.h>

#include "tests/fake_gpu/device/fake_device.h"

// libtorch_python's, whose header is slow to compile.
extern "C++" PyObject* THPGenerator_Wrap(const at::Generator& generator);
extern "C++" at::Generator THPGenerator_Unwrap(PyObject* generator);

namespace graphstep::fake {
namespace {

struct DeviceGpu : FakeGpu {
    void empty_cache() override {
        FakeGpu::empty_cache();
        release_free_blocks(0);
    }
    void free_workspaces(StreamHandle stream) override { fake::free_workspaces(&stream_of(stream)); }
    bool reset_rnn_state(const at::Generator& generator) override { return fake::reset_rnn_state(generator); }
    std::unique_ptr<CudaGraph> new_graph() override { return new_device_graph(); }
};

Stream& stream_of(const c10::Stream& stream) {
    return the_gpu().driver.stream(stream.id());
}

c10::Stream torch_stream(const Stream& stream) {
    return c10::Stream(c10::Stream::UNSAFE, cuda_device, stream.number);
}

struct Guard : c10::impl::DeviceGuardImplInterface {
    c10::DeviceType type() const override { return c10::kCUDA; }
    c10::Device exchangeDevice(c10::Device /*device*/) const override { return cuda_device; }
    c10::Device getDevice() const override { return cuda_device; }
    void setDevice(c10::Device /*device*/) const override {}
    void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}
    c10::DeviceIndex deviceCount() const noexcept override { return 1; }

    c10::Stream getStream(c10::Device /*device*/) const override {
        return torch_stream(*the_gpu().current());
    }
    c10::Stream getDefaultStream(c10::Device /*device*/) const override {
        return torch_stream(the_gpu().driver.stream(0));
    }
    c10::Stream getNewStream(c10::Device /*device*/, int /*priority*/) const override {
        return torch_stream(the_gpu().driver.new_stream());
    }
    c10::Stream exchangeStream(c10::Stream stream) const override {
        return torch_stream(*std::exchange(the_gpu().current(), &stream_of(stream)));
    }
    bool isStreamCapturing(const c10::Stream& stream) const override {
        return stream_of(stream).capture != nullptr;
    }

    void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
        delete static_cast<Event*>(event);
    }
    void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*device*/,
                c10::EventFlag /*flag*/) const override {
        *event = *event != nullptr ? *event : new Event;
        as_torch([&] { the_gpu().driver.record(*static_cast<Event*>(*event), stream_of(stream)); });
    }
    void block(void* event, const c10::Stream& stream) const override {
        as_torch([&] { the_gpu().driver.wait(stream_of(stream), *static_cast<Event*>(event)); });
    }
    bool queryEvent(void* event) const override {
        synchronizeEvent(event);
        return true;
    }
    void synchronizeEvent(void* event) const override {
        as_torch([&] { the_gpu().driver.synchronize(*static_cast<Event*>(event)); });
    }
    void synchronizeStream(const c10::Stream& stream) const override {
        as_torch([&] { the_gpu().driver.synchronize(stream_of(stream)); });
    }
    void synchronizeDevice(c10::DeviceIndex /*device*/) const override {
        as_torch([] { the_gpu().synchronize(); });
    }
};

struct Hooks : at::CUDAHooksInterface {
    void init() const override {}
    bool hasCUDA() const override { return true; }
    bool isBuilt() const override { return true; }
    bool isAvailable() const override { return true; }
    bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
    c10::DeviceIndex deviceCount() const override { return 1; }
    c10::DeviceIndex getCurrentDevice() const override { return 0; }
    int getNumGPUs() const override { return 1; }
    const at::Generator& getDefaultGenerator(c10::DeviceIndex /*device*/) const override {
        return default_device_generator();
    }
    at::Generator getNewGenerator(c10::DeviceIndex /*device*/) const override {
        return new_device_generator();
    }
    c10::Allocator* getPinnedMemoryAllocator() const override { return &pinned_allocator(); }
    bool isPinnedPtr(const void* address) const override { return is_pinned(address); }
};

}  // namespace

FakeGpu& the_gpu() {
    static auto* const gpu = new DeviceGpu;
    return *gpu;
}

}  // namespace graphstep::fake

PYBIND11_MODULE(_fake_gpu, module) {
    namespace py = pybind11;
    using namespace graphstep;
    using namespace graphstep::fake;
    at::CUDAHooksRegistry()->Register(
        "CUDAHooks", [](at::CUDAHooksArgs /*arguments*/) { return std::make_unique<Hooks>(); });
    static const c10::impl::DeviceGuardImplRegistrar guard(c10::kCUDA, new Guard);
    c10::SetAllocator(c10::kCUDA, &device_allocator());
    register_kernels();

    module.def("open", [] { return py::capsule(static_cast<Gpu*>(&the_gpu()), gpu_capsule); });
    module.def("default_generator", [] {
        return py::reinterpret_steal<py::object>(THPGenerator_Wrap(default_device_generator()));
    });
    module.def("reset_rnn_state", [] { return reset_rnn_state(default_device_generator()); });
    module.def("empty_cache", [] { as_torch([] { the_gpu().empty_cache(); }); });
    module.def("free_workspaces", [] { free_workspaces(nullptr); });
    module.def("refuse_syncs", [](bool on) { refuses_syncs = on; });
    module.def("hold_profiler", [] { the_gpu().profiler_held = true; });
    module.def("spoil_records", [](int count) { the_gpu().spoilt_records = count; });
    module.def("add_one_in_a_host_node", [](std::uintptr_t address) {
        the_gpu().driver.launch(*the_gpu().current(), {{CudaNodeKind::host_call}, [=] {
                                                           *static_cast<float*>(host_address(address)) += 1;
                                                       }});
    });
    py::class_<CudaGraph>(module, "Graph")
        .def(py::init(&new_device_graph))
        .def_readwrite("leaves_other_threads_alone", &CudaGraph::leaves_other_threads_alone)
        .def("add_generator",
             [](CudaGraph& graph, const py::handle& generator) {
                 graph.add_generator(THPGenerator_Unwrap(generator.ptr()));
             })
        .def("begin", &CudaGraph::begin)
        .def("end", [](CudaGraph& graph) { as_torch([&] { graph.end(); }); })
        .def("instantiate", &CudaGraph::instantiate)
        .def("replay", &CudaGraph::launch);
}
