// graphstep._virtual for a CPU build of PyTorch. python/graphstep/_virtual.pyi documents each function.

#include <pybind11/pybind11.h>

#include "core/device/cpu_build/back_end.h"

namespace py = pybind11;

namespace graphstep::cpu_build {
namespace {

class CpuBuild : public VirtualGpu {
public:
    using VirtualGpu::VirtualGpu;

    bool is_cuda_build() const override { return false; }
    device::Stream& current_stream(int device) override { return *the_gpu().current(device); }
    std::function<PhiloxState()> draw(const at::Generator& generator) override {
        return cpu_build::draw(generator);
    }
    bool reset_rnn_state(const at::Generator& generator) override {
        return cpu_build::reset_rnn_state(generator);
    }

    void before_hidden_sync() override {
        TORCH_CHECK(sync_debug_mode != 2, "called a synchronizing CUDA operation");
        if (sync_debug_mode == 1) {
            TORCH_WARN("called a synchronizing CUDA operation");
        }
    }

    void record_pinned_use(const at::Tensor& /*pinned*/, int /*device*/) override {}
    void require_no_skipped_kernel() override {}

    /// As `torch.cuda.set_sync_debug_mode` takes it.
    std::atomic<int> sync_debug_mode = 0;
};

CpuBuild& adapter() {
    static auto* const made = new CpuBuild(the_gpu().driver);
    return *made;
}

void raise_as_torch(std::exception_ptr thrown) {
    const auto raise = [](const char* type, const std::string& message) {
        py::set_error(py::module_::import("torch").attr(type), message.c_str());
    };
    try {
        std::rethrow_exception(std::move(thrown));
    } catch (const GpuError& error) {
        raise("AcceleratorError", std::string("CUDA error: ") + error.what());
    } catch (const c10::AcceleratorError& error) {
        raise("AcceleratorError", error.what_without_backtrace());
    } catch (const c10::Error& error) {
        py::set_error(PyExc_RuntimeError, error.what_without_backtrace());
    }
}

void define_graph(py::module_& module) {
    py::class_<PoolGraph>(module, "Graph")
        .def(py::init())
        .def_readwrite("pool", &PoolGraph::pool)
        .def("add_generator",
             [](PoolGraph& graph, std::uintptr_t address) {
                 // NOLINTNEXTLINE(performance-no-int-to-ptr): PyTorch's Python has no other way to pass it
                 auto* const generator = reinterpret_cast<c10::GeneratorImpl*>(address);
                 graph.add_generator(
                     at::Generator(c10::intrusive_ptr<c10::GeneratorImpl>::reclaim_copy(generator)));
             })
        .def("begin",
             [](PoolGraph& graph, int mode) { graph.begin_in(static_cast<device::CaptureMode>(mode)); })
        .def("end", &PoolGraph::end)
        .def("node_count", &PoolGraph::node_count)
        .def("instantiate", &PoolGraph::instantiate)
        .def("launch", &PoolGraph::launch, py::call_guard<py::gil_scoped_release>())
        .def("dot_text", [](PoolGraph& graph) { return device::dot_text(graph.graph()); });
}

}  // namespace
}  // namespace graphstep::cpu_build

PYBIND11_MODULE(_virtual, module) {
    using namespace graphstep;
    using namespace graphstep::cpu_build;
    py::register_local_exception_translator(&raise_as_torch);
    module.def("start", [](int devices, std::size_t bytes_per_device) {
        register_device({devices, bytes_per_device});
        register_memory_ops();
    });
    module.def("adapter",
               [] { return py::capsule(static_cast<VirtualGpu*>(&adapter()), virtual_gpu_capsule); });
    module.def("open", [] { return py::capsule(static_cast<Gpu*>(&the_gpu()), gpu_capsule); });
    module.def("device_name", [] { return virtual_gpu_name; });
    module.def("new_pool", &new_pool);
    module.def("is_capturing", [] {
        return the_gpu().driver.capture_state(*the_gpu().current()).status != CaptureState::Status::none;
    });
    module.def("sync_debug_mode", [] { return adapter().sync_debug_mode.load(); });
    module.def("set_sync_debug_mode", [](int mode) { adapter().sync_debug_mode = mode; });
    module.def("sleep", [](std::int64_t cycles) {
        the_gpu().driver.launch(*the_gpu().current(),
                                {.description = {CudaNodeKind::kernel, "spin_kernel"}, .sleep_ns = cycles});
    });
    define_graph(module);
}
