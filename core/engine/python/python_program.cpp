#include "core/engine/python/python_program.h"

#include <spdlog/spdlog.h>

#include "core/base/error.h"
#include "core/engine/compat/python_tensors.h"
#include "core/trace/json.h"

namespace py = pybind11;

namespace graphstep {
namespace {

using Owner = FileOwners::Owner;

std::vector<NamedTensor> named_tensors(const py::object& entries) {
    std::vector<NamedTensor> tensors;
    for (const py::handle entry : entries) {
        const py::object on_host = entry.attr("on_host");
        tensors.push_back({from_python(entry.attr("name")), tensor_in(entry.attr("tensor").ptr()),
                           on_host.is_none()      ? Placement::undecided
                           : on_host.cast<bool>() ? Placement::host
                                                  : Placement::device});
    }
    return tensors;
}

py::object python_frame(const Frame& frame) {
    return py::module_::import("graphstep._frames")
        .attr("Frame")(to_python(frame.file), frame.line, to_python(frame.function));
}

SourceLines source_lines(const py::handle& lines) {
    return {from_python(lines.attr("file")), lines.attr("first").cast<int>(), lines.attr("last").cast<int>()};
}

}  // namespace

FileOwners file_owners() {
    const std::map<std::string, Owner> by_name{{"user", Owner::user},
                                               {"library", Owner::library},
                                               {"graphstep", Owner::graphstep},
                                               {"debugger", Owner::debugger}};
    std::map<std::string, Owner> by_prefix;
    for (const auto& [prefix, owner] :
         py::dict(py::module_::import("graphstep._frames").attr("file_owners")())) {
        by_prefix.emplace(from_python(prefix), by_name.at(from_python(owner)));
    }
    return FileOwners(std::move(by_prefix));
}

Environment interpreter_versions() {
    return {.python = from_python(py::module_::import("platform").attr("python_version")()),
            .torch = from_python(py::module_::import("torch").attr("__version__"))};
}

std::vector<Frame> frames_from(const py::handle& frames) {
    std::vector<Frame> stack;
    for (const py::handle entry : frames) {
        const auto frame = entry.cast<py::tuple>();
        stack.push_back({from_python(frame[0]), frame[1].cast<int>(), from_python(frame[2])});
    }
    return stack;
}

std::string from_python(const py::handle& text) {
    return py::str(text).attr("encode")("utf-8", "surrogateescape").cast<py::bytes>();
}

py::str to_python(const std::string& text) {
    return py::bytes(text).attr("decode")("utf-8", "surrogateescape");
}

void rethrow_from_python(const py::error_already_set& error) {
    if (error.matches(py::module_::import("graphstep._errors").attr("InputError"))) {
        throw InputError("{}", from_python(error.value()));
    }
    throw std::runtime_error(error.what());
}

PythonProgram::PythonProgram(py::object program)
    : program_(std::move(program)), thread_(PyThreadState_Get()), owners_(file_owners()) {}

PythonProgram::~PythonProgram() {
    const PyGILState_STATE gil = PyGILState_Ensure();
    call_sites_.reset();
    Py_DECREF(program_.release().ptr());
    PyGILState_Release(gil);
}

std::optional<Raised> PythonProgram::raised_from(const py::object& failure) const {
    if (failure.is_none()) {
        return std::nullopt;
    }
    return Raised{from_python(failure.attr("type")), from_python(failure.attr("message")),
                  owners_.tidy(frames_from(failure.attr("stack")))};
}

std::optional<Raised> PythonProgram::load(const CheckOptions& options, RecordingContext& context) {
    return in_python([&] {
        context.call_sites = &call_sites_.emplace(context.stacks, owners_);
        if (options.made_by == RecordingSource::check) {
            py::module_::import("graphstep._distributed.groups")
                .attr("supply_for_check")(options.world_size, options.rank, options.device == "cpu");
        }
        py::module_::import("graphstep._distributed.membership").attr("watch_collectives")();
        program_.attr("shapes") = py::list();
        for (const std::string& shape : options.shapes) {
            program_.attr("shapes").attr("append")(to_python(shape));
        }
        const py::object failure =
            program_.attr("load")(to_python(options.target), to_python(options.inputs),
                                  to_python(options.folder), options.train, to_python(options.device));
        context.storages.on_gpu = program_.attr("on_gpu").cast<bool>();
        if (context.storages.on_gpu) {
            gpu_device.set_index(program_.attr("gpu_index").cast<c10::DeviceIndex>());
        }
        return raised_from(failure);
    });
}

std::vector<NamedTensor> PythonProgram::prepare(int run, RunKind kind) {
    return in_python([&] {
        const py::object inputs = program_.attr("prepare")(run, kind == RunKind::capture);
        for (const py::handle entry : program_.attr("modules")()) {
            call_sites_->module_names.name(entry.attr("value").ptr(), from_python(entry.attr("name")));
        }
        return named_tensors(inputs);
    });
}

std::vector<NamedTensor> PythonProgram::prepare_example() {
    return in_python([&] { return named_tensors(program_.attr("prepare_example")()); });
}

bool PythonProgram::can_vary_inputs_less() {
    return in_python([&] { return program_.attr("can_vary_inputs_less")().cast<bool>(); });
}

void PythonProgram::vary_inputs_less() {
    in_python([&] { program_.attr("vary_inputs_less")(); });
}

std::optional<Raised> PythonProgram::call(bool capturing) {
    return in_python([&] {
        call_sites_->start_stacks_here();
        return raised_from(program_.attr("call")(capturing));
    });
}

std::optional<std::int64_t> PythonProgram::time_call() {
    return in_python([&] {
        const py::object nanoseconds = program_.attr("time_call")();
        return nanoseconds.is_none() ? std::nullopt : std::optional(nanoseconds.cast<std::int64_t>());
    });
}

std::vector<std::string> PythonProgram::generators_used() {
    return in_python([&] {
        std::vector<std::string> names;
        for (const py::handle name : program_.attr("generators_used")()) {
            names.push_back(from_python(name));
        }
        return names;
    });
}

std::vector<NamedTensor> PythonProgram::take_outputs() {
    return in_python([&] { return named_tensors(program_.attr("take_outputs")()); });
}

std::vector<NamedTensor> PythonProgram::state() {
    return in_python([&] { return named_tensors(program_.attr("state")()); });
}

Membership PythonProgram::membership() {
    return in_python([] {
        return parse_json(
                   from_python(py::module_::import("graphstep._distributed.membership").attr("as_json")()))
            .get<Membership>();
    });
}

void PythonProgram::restore() {
    try {
        in_python([&] { program_.attr("restore")(); });
    } catch (const std::exception& error) {
        spdlog::error("the model could not be put back as it was: {}", error.what());
    }
}

std::optional<std::vector<Frame>> PythonProgram::freeze(bool unless_debugged) {
    const PyGILState_STATE gil = PyGILState_Ensure();
    std::vector<Frame> stack = python_stack(thread_);
    if (unless_debugged && owners_.in_debugger(stack)) {
        PyGILState_Release(gil);
        return std::nullopt;
    }
    // The GIL is kept, which is what stops the model.
    return owners_.tidy(std::move(stack));
}

Influence PythonProgram::influence_of(const std::vector<Frame>& stack, const LinesByFile& lines_with_ops) {
    return in_python([&] {
        py::list frames;
        py::dict lines;
        for (const Frame& frame : stack) {
            frames.append(python_frame(frame));
            py::set numbers;
            if (const auto found = lines_with_ops.find(frame.file); found != lines_with_ops.end()) {
                std::ranges::for_each(found->second, [&](int line) { numbers.add(line); });
            }
            lines[to_python(frame.file)] = numbers;
        }
        const py::object answer =
            py::module_::import("graphstep._source").attr("influence_of")(frames, lines);
        Influence influence;
        for (const py::handle use : answer.attr("uses")) {
            influence.uses.push_back(source_lines(use));
        }
        for (const py::handle control : answer.attr("controls")) {
            influence.controls.push_back(
                {control.attr("line").cast<int>(), from_python(control.attr("function")),
                 source_lines(control.attr("governs")), control.attr("is_loop").cast<bool>(),
                 source_lines(control.attr("body"))});
        }
        return influence;
    });
}

int PythonProgram::assignment_line(const Frame& frame, const std::string& variable) {
    return in_python([&] {
        return py::module_::import("graphstep._source")
            .attr("assignment_line")(python_frame(frame), to_python(variable))
            .cast<int>();
    });
}

std::string PythonProgram::unsaved_source(const std::string& file) {
    return in_python([&] {
        return from_python(
            py::str("").attr("join")(py::module_::import("linecache").attr("getlines")(to_python(file))));
    });
}

void PythonProgram::yield_after_crash() {
    if (PyGILState_Check() != 0) {
        PyEval_SaveThread();
    }
}

}  // namespace graphstep
