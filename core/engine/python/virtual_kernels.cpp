#include "core/engine/python/virtual_kernels.h"

#include <ATen/Context.h>
#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include "core/engine/compat/ignoring_warnings.h"
#include "core/engine/distributed/virtual_collectives.h"
#include "core/engine/kernels/registration.h"
#include "core/engine/kernels/virtual_device.h"
#include "core/engine/record/recorder.h"
#include "core/engine/values/device.h"
#include "core/gpu/virtual_limits.h"

namespace py = pybind11;

namespace graphstep {

void define_virtual_kernels(py::module_& module) {
    module.def("install_virtual_kernels", [](const py::capsule& adapter, const std::string& why) {
        why_gpu_is_virtual() = why;
        const IgnoringWarnings quiet;
        install_virtual_kernels(*adapter.get_pointer<VirtualGpu>());
        install_virtual_collectives();
    });
    module.def("virtual_gpu_limits", [](std::size_t first) {
        return virtual_gpu() != nullptr ? virtual_gpu()->driver.limits(first) : std::vector<std::string>();
    });
    module.def("note_virtual_gpu_limit",
               [](const std::string& what) { return std::string(virtual_gpu()->driver.limit(what).what()); });
    module.def("record_virtual_gpu_limit", [](const std::string& message) {
        if (Recorder* recorder = Recorder::active()) {
            recorder->add_event(HostEventKind::virtual_gpu_limit, message, {});
        }
    });
    module.def("virtual_gpu_limit_behind", &limit_behind);
    module.def("default_cuda_generator", [](c10::DeviceIndex device) {
        return at::globalContext().defaultGenerator(c10::Device(c10::kCUDA, device));
    });
    module.def("reset_rnn_state",
               [](const at::Generator& generator) { return virtual_gpu()->reset_rnn_state(generator); });
}

}  // namespace graphstep
