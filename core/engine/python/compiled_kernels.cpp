#include "core/engine/python/compiled_kernels.h"

#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include "core/engine/compat/interception.h"
#include "core/engine/compiled/triton_launch.h"
#include "core/engine/live/device_watch.h"
#include "core/engine/live/op_log.h"
#include "core/engine/python/python_program.h"
#include "core/engine/record/kernel_table.h"
#include "core/engine/values/own_work.h"

namespace py = pybind11;

namespace graphstep {
namespace {

py::tuple arguments_for_python(KernelArguments arguments) {
    py::tuple values(arguments.size());
    for (std::size_t position = 0; const c10::IValue& value : arguments) {
        values[position++] = value.isTensor()   ? py::cast(value.toTensor())
                             : value.isInt()    ? py::cast(value.toInt())
                             : value.isDouble() ? py::cast(value.toDouble())
                                                : py::cast(value.toIntVector());
    }
    return values;
}

/// `given` is a `graphstep._compiled.kernels.Kernel`.
Operator operator_from(const py::object& given) {
    const auto text = [&](const char* name) { return from_python(given.attr(name)); };
    Operator called{std::string(kernel_namespace) + text("name")};
    CompiledKernel& kernel = called.kernel.emplace(CompiledKernel{
        .language = text("ir").empty() ? CompiledKernel::Language::cpp : CompiledKernel::Language::triton,
        .source = text("source"),
        .constants = text("constants"),
        .fused_lines = frames_from(given.attr("fused_lines")),
        .ir = text("ir"),
        .launcher = text("launcher"),
        .eager = text("eager")});
    for (const py::handle parameter : given.attr("parameters")) {
        called.parameters.push_back(from_python(parameter.attr("name")));
        kernel.parameters.push_back({from_python(parameter.attr("type")),
                                     parameter.attr("is_read").cast<bool>(),
                                     parameter.attr("is_written").cast<bool>()});
    }
    called.parameters.emplace_back("grid");
    return called;
}

/// The function is kept for good, as its operator is.
KernelLauncher launcher_from(const py::object& function) {
    if (function.is_none()) {
        return {};
    }
    return [kept = py::handle(function).inc_ref()](KernelArguments arguments) {
        const py::gil_scoped_acquire gil;
        kept(*arguments_for_python(arguments));
    };
}

class PythonKernel {
public:
    PythonKernel(const py::object& kernel, const py::object& launcher)
        : handle_(define_own_kernel(operator_from(kernel), launcher_from(launcher))) {
        if (DeviceWatch::current() != nullptr) {
            log_every_op();
        }
        if (is_intercepting()) {
            install_interception(&Recorder::intercept);
        }
    }

    void launch(const py::list& values, std::vector<std::int64_t> grid) const {
        torch::jit::Stack stack;
        for (const py::handle value : values) {
            stack.push_back(py::isinstance<py::int_>(value)     ? c10::IValue(value.cast<std::int64_t>())
                            : py::isinstance<py::float_>(value) ? c10::IValue(value.cast<double>())
                                                                : c10::IValue(value.cast<at::Tensor>()));
        }
        stack.emplace_back(std::move(grid));
        const py::gil_scoped_release unlocked;
        // The program's own dispatch modes would not have seen it.
        const c10::impl::ExcludeDispatchKeyGuard unseen(c10::python_ks);
        handle_.callBoxed(stack);
    }
    std::uintptr_t id() const { return reinterpret_cast<std::uintptr_t>(kernel_behind(handle_)); }

private:
    c10::OperatorHandle handle_;
};

/// In between, this thread's ops are neither logged nor recorded. Its dispatch keys stay as they are, since
/// Dynamo makes them part of its guards.
class UnwatchedBlock {
public:
    void enter() {
        unlogged_.emplace();
        recorder_ = thread_recorder().recorder.exchange(nullptr);
    }
    void leave() {
        unlogged_.reset();
        thread_recorder().recorder = recorder_;
    }

private:
    std::optional<OwnWork> unlogged_;
    Recorder* recorder_ = nullptr;
};

py::object call_stored(const char* function, const CompiledKernel& kernel, const std::string& script,
                       KernelArguments arguments) {
    return py::module_::import("graphstep._compiled.stored")
        .attr(function)(to_python(script), to_python(kernel.source), arguments_for_python(arguments));
}

void set_kernel_scripts() {
    kernel_scripts().launch = [](const CompiledKernel& kernel, KernelArguments arguments) {
        in_python([&] { call_stored("launch", kernel, kernel.launcher, arguments); });
    };
    kernel_scripts().compute_eagerly = [](const CompiledKernel& kernel, KernelArguments arguments) {
        using Results = std::vector<std::pair<at::Tensor, at::Tensor>>;
        return [results = in_python([&] {
                    return call_stored("compute_eagerly", kernel, kernel.eager, arguments).cast<Results>();
                })] {
            for (const auto& [target, values] : results) {
                target.copy_(values);
            }
        };
    };
}

}  // namespace

void define_compiled_kernels(py::module_& module) {
    set_kernel_scripts();
    py::class_<PythonKernel>(module, "KernelOperator")
        .def(py::init<const py::object&, const py::object&>())
        .def("launch", &PythonKernel::launch)
        .def_property_readonly("id", &PythonKernel::id);
    module.def("take_bad_accesses", [] {
        py::list taken;
        for (const auto& [kernel, access] : take_bad_accesses()) {
            taken.append(py::make_tuple(reinterpret_cast<std::uintptr_t>(kernel), access.place,
                                        access.parameter, access.writes, access.offset, access.begin,
                                        access.end));
        }
        return taken;
    });
    module.def("add_generated_lines", [](const py::str& file, const py::dict& stacks) {
        std::map<int, std::vector<Frame>> converted;
        for (const auto& [line, stack] : stacks) {
            converted[line.cast<int>()] = frames_from(stack);
        }
        add_generated_lines(from_python(file), std::move(converted));
    });
    py::class_<UnwatchedBlock>(module, "Unwatched")
        .def(py::init())
        .def("__enter__", &UnwatchedBlock::enter)
        .def("__exit__", [](UnwatchedBlock& self, const py::args& /*error*/) { self.leave(); });
}

}  // namespace graphstep
