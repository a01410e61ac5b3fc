// graphstep._native. python/graphstep/_native.pyi documents each function.

#include <malloc.h>
#include <pybind11/pybind11.h>

#include "core/base/error.h"
#include "core/base/logging.h"
#include "core/base/scope_exit.h"
#include "core/engine/kernels/virtual_device.h"
#include "core/engine/python/checks.h"
#include "core/engine/python/compiled_kernels.h"
#include "core/engine/python/guards.h"
#include "core/engine/python/host_watch.h"
#include "core/engine/python/job_watch.h"
#include "core/engine/python/other_threads.h"
#include "core/engine/python/program_watch.h"
#include "core/engine/python/python_expressions.h"
#include "core/engine/python/python_program.h"
#include "core/engine/python/tensor_watch.h"
#include "core/engine/python/virtual_kernels.h"
#include "core/engine/server/server.h"
#include "core/engine/session/recording_session.h"

namespace py = pybind11;

namespace graphstep {
namespace {

class PythonInterpreter : public Interpreter {
public:
    Environment versions() override { return in_python(interpreter_versions); }
    std::unique_ptr<Program> new_program() override {
        return in_python([] {
            return std::make_unique<PythonProgram>(
                py::module_::import("graphstep._program").attr("Program")());
        });
    }
    ExpressionEvaluator& expressions() override { return expressions_; }
    void import(const std::string& module) override {
        in_python([&] { py::module_::import("graphstep._target").attr("import_source")(to_python(module)); });
    }

private:
    PythonExpressions expressions_;
};

Gpu& open_gpu() {
    return *in_python([] {
        const py::object capsule = py::module_::import("graphstep._device").attr("open_gpu")();
        auto* gpu = static_cast<Gpu*>(PyCapsule_GetPointer(capsule.ptr(), gpu_capsule));
        return gpu != nullptr ? gpu : throw py::error_already_set();
    });
}

void raise_input_error(std::exception_ptr thrown) {
    try {
        std::rethrow_exception(std::move(thrown));
    } catch (const InputError& error) {
        py::set_error(py::module_::import("graphstep._errors").attr("InputError"), to_python(error.what()));
    }
}

/// The recorder's small records pin the heap between large tensors, so glibc would otherwise hand memory back
/// and fault it in again on every call. Only for a process of graphstep's own.
void keep_freed_memory() {
    ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
    ::mallopt(M_TRIM_THRESHOLD, 512 << 20);
    // No fast bins: glibc merges their freed blocks much later, when each one is a CPU cache miss.
    ::mallopt(M_MXFAST, 0);
}

void serve_engine(int input, int output) {
    keep_freed_memory();
    raises_bad_values = !why_gpu_is_virtual().empty();
    PythonInterpreter interpreter;
    const py::gil_scoped_release unlocked;
    serve(interpreter, input, output);
}

/// Makes the calls that a check would record, and keeps nothing. For measuring what recording costs.
py::list time_recorded_calls(const py::object& python_program, const py::str& target, int calls,
                             const py::function& go_on) {
    RecordingSession session({.target = from_python(target), .device = "cpu"}, {});
    PythonProgram program(python_program);
    const ScopeExit leave_as_found([&] { program.restore(); });
    if (const std::optional<Raised> raised = session.load(program)) {
        throw std::runtime_error(raised->message);
    }
    py::list results;
    while (go_on().cast<bool>()) {
        py::tuple measured;
        for (int call = 0; call < calls; ++call) {
            const auto recorder =
                session.new_recorder(RunKind::capture, program.prepare(0, RunKind::capture));
            recorder->record([&] { program.call(true); });
            measured = py::make_tuple(recorder->so_far().run.duration_ns, recorder->so_far().run.ops.size());
            program.take_outputs();
        }
        results.append(measured);
    }
    return results;
}

}  // namespace
}  // namespace graphstep

PYBIND11_MODULE(_native, module) {
    using namespace graphstep;
    start_logging("engine");
    set_gpu_source(&open_gpu);
    py::register_local_exception_translator(&raise_input_error);
    module.def("serve", &serve_engine);
    module.def("time_recorded_calls", &time_recorded_calls);
    module.def("watch_module_calls", [](const py::object& call_impl) {
        return py::reinterpret_steal<py::object>(watch_module_calls(call_impl.ptr()));
    });
    define_host_watch(module);
    define_checks(module);
    define_guards(module);
    define_tensor_watch(module);
    define_other_threads(module);
    define_program_watch(module);
    define_job_watch(module);
    define_virtual_kernels(module);
    define_compiled_kernels(module);
}
