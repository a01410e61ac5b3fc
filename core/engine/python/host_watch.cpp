#include "core/engine/python/host_watch.h"

#include "core/base/scope_exit.h"
#include "core/engine/compat/interception.h"
#include "core/engine/compat/python_tensors.h"
#include "core/engine/python/python_program.h"
#include "core/trace/json.h"

namespace py = pybind11;

namespace graphstep {
namespace {

py::object call(const py::object& function, const py::tuple& args, const py::dict& kwargs) {
    PyObject* result = PyObject_Call(function.ptr(), args.ptr(), kwargs.ptr());
    if (result == nullptr) {
        throw py::error_already_set();
    }
    return py::reinterpret_steal<py::object>(result);
}

py::object call_with_hints(Recorder::Hints hints, const py::object& function, const py::tuple& args,
                           const py::dict& kwargs) {
    Recorder* const recorder = Recorder::active();
    if (recorder == nullptr) {
        return call(function, args, kwargs);
    }
    const Recorder::Hints outer = std::exchange(recorder->hints, hints);
    const ScopeExit restore([&] {
        if (thread_recorder().recorder == recorder) {
            recorder->hints = outer;
        }
    });
    return call(function, args, kwargs);
}

Placement placement(bool on_host) {
    return on_host ? Placement::host : Placement::device;
}

PythonCallSites& call_sites_of(const Recorder& recorder) {
    return dynamic_cast<PythonCallSites&>(*recorder.context().call_sites);
}

void note_rebinding(const py::str& name, const py::handle& tensor, const py::list& frames) {
    if (Recorder* const recorder = Recorder::active()) {
        recorder->add_event(HostEventKind::rebind, from_python(name), tensor_in(tensor.ptr()),
                            call_sites_of(*recorder).intern(frames_from(frames)));
    }
}

using Position = std::pair<OpId, CallId>;

Position recorder_position() {
    const Recorder* const recorder = Recorder::active();
    return recorder == nullptr
               ? Position(0, no_id)
               : Position(static_cast<OpId>(recorder->so_far().run.ops.size()), recorder->current_call());
}

void note_event(const std::string& kind, const py::str& detail, Position position, const py::list& frames) {
    if (Recorder* const recorder = Recorder::active()) {
        recorder->add_past_event({Json(kind).get<HostEventKind>(), from_python(detail), position.first, no_id,
                                  call_sites_of(*recorder).intern_inner(frames_from(frames)),
                                  position.second});
    }
}

bool was_drawn_on_host(const py::handle& tensor, OpId first_op) {
    const Recorder* const recorder = Recorder::active();
    if (recorder == nullptr ||
        recorder->context().storages.placement_of(tensor_in(tensor.ptr())) != Placement::host) {
        return false;
    }
    const ChunkedVector<Op>& ops = recorder->so_far().run.ops;
    return std::any_of(ops.begin() + std::min<OpId>(first_op, std::ssize(ops)), ops.end(),
                       [](const Op& op) { return op.generator != no_id; });
}

}  // namespace

void define_host_watch(py::module_& module) {
    module.def("recording", [] { return Recorder::active() != nullptr; });
    module.def("recording_on_gpu", [] {
        const Recorder* const recorder = thread_recorder().recorder;
        return recorder != nullptr && recorder->context().storages.on_gpu;
    });
    module.def("call_placed",
               [](bool on_host, const py::object& function, const py::tuple& args, const py::dict& kwargs) {
                   return call_with_hints({.placement = placement(on_host)}, function, args, kwargs);
               });
    module.def("call_cpu_checked",
               [](const py::object& function, const py::tuple& args, const py::dict& kwargs) {
                   return call_with_hints({.reads_on_cpu_only = true}, function, args, kwargs);
               });
    module.def("call_unrecorded",
               [](const py::object& function, const py::tuple& args, const py::dict& kwargs) {
                   const Intercepting paused(false);
                   return call(function, args, kwargs);
               });
    module.def("is_on_host", [](const py::handle& object) {
        const Recorder* const recorder = Recorder::active();
        const at::Tensor tensor = recorder != nullptr ? tensor_in(object.ptr()) : at::Tensor();
        return tensor.defined() && recorder->context().storages.placement_of(tensor) == Placement::host;
    });
    module.def("set_on_host", [](const py::handle& object, bool on_host) {
        const Recorder* const recorder = Recorder::active();
        const at::Tensor tensor = tensor_in(object.ptr());
        if (recorder != nullptr && recorder->context().storages.placement_of(tensor) != placement(on_host)) {
            recorder->context().storages.set_apart(tensor, placement(on_host));
        }
    });
    module.def("note_transfer", [](bool to_host, const std::string& name, const py::handle& tensor) {
        if (Recorder* const recorder = Recorder::active()) {
            recorder->add_event(to_host ? HostEventKind::read : HostEventKind::upload, name,
                                tensor_in(tensor.ptr()));
        }
    });
    module.def("note_rebinding", &note_rebinding);
    // A dispatch mode hides the kernel's own ops from the recorder, which is then not `active`.
    module.def("inside_custom_op", [] {
        const Recorder* const recorder = thread_recorder().recorder;
        return recorder != nullptr && recorder->inside_custom_op();
    });
    module.def("recorder_position", &recorder_position);
    module.def("note_event", &note_event);
    module.def("was_drawn_on_host", &was_drawn_on_host);
    module.def("is_pinned", [](const py::handle& tensor) { return is_pinned(tensor_in(tensor.ptr())); });
    module.def("note_capture_query", [] {
        if (Recorder* const recorder = Recorder::active()) {
            recorder->add_event(HostEventKind::capture_query, "", {});
        }
    });
}

}  // namespace graphstep
