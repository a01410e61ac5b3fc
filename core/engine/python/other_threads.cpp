#include "core/engine/python/other_threads.h"

#include <ATen/record_function.h>

#include "core/base/scope_exit.h"
#include "core/engine/python/call_sites.h"
#include "core/engine/record/interception.h"

namespace py = pybind11;

namespace graphstep {
namespace {

struct ThreadWatch {
    std::mutex mutex;
    Recorder* recorder = nullptr;
    std::thread::id owner;
    /// Of the first op that was seen on another thread.
    std::optional<std::vector<Frame>> stack;
};

ThreadWatch& thread_watch() {
    static auto* const watch = new ThreadWatch;
    return *watch;
}

/// A thread that only reads the weights, as to save them, is no part of the call.
bool belongs_to_call(const Recorder& recorder, const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) {
        const std::optional<StorageOrigin> origin = recorder.origin_of(value.toTensor());
        return origin && origin != StorageOrigin::state;
    }
    return value.isList() && std::ranges::any_of(value.toListRef(), [&](const c10::IValue& element) {
               return belongs_to_call(recorder, element);
           });
}

std::unique_ptr<at::ObserverContext> on_any_op(const at::RecordFunction& op) {
    ThreadWatch& watch = thread_watch();
    // The threads of PyTorch's kernels and of process groups have no Python. Those of jit.fork inherit the
    // key.
    PyThreadState* const python = PyGILState_GetThisThreadState();
    if (std::this_thread::get_id() == watch.owner || (python == nullptr && !is_intercepting())) {
        return nullptr;
    }
    {
        const std::scoped_lock lock(watch.mutex);
        if (watch.recorder == nullptr || watch.stack) {
            return nullptr;
        }
        const std::unique_lock recording(watch.recorder->context().mutex, std::chrono::seconds(1));
        if (!recording || std::ranges::none_of(op.inputs(), [&](const c10::IValue& input) {
                return belongs_to_call(*watch.recorder, input);
            })) {
            return nullptr;
        }
        watch.stack.emplace();
    }
    if (python != nullptr) {
        const py::gil_scoped_acquire gil;
        const std::scoped_lock lock(watch.mutex);
        watch.stack = python_stack(python);
    }
    return nullptr;
}

void call_watching_threads(const py::function& call) {
    ThreadWatch& watch = thread_watch();
    Recorder* const recorder = Recorder::active();
    if (recorder == nullptr || watch.recorder != nullptr) {
        call();
        return;
    }
    {
        const std::scoped_lock lock(watch.mutex);
        watch.recorder = recorder;
        watch.owner = std::this_thread::get_id();
        watch.stack.reset();
    }
    const at::CallbackHandle callback = at::addGlobalCallback(
        at::RecordFunctionCallback(&on_any_op).needsInputs(true).scopes({at::RecordScope::FUNCTION}));
    const ScopeExit stop([&] {
        at::removeCallback(callback);
        const std::scoped_lock lock(watch.mutex);
        watch.recorder = nullptr;
        if (watch.stack) {
            auto& call_sites = static_cast<PythonCallSites&>(*recorder->context().call_sites);
            recorder->add_event(HostEventKind::unrecorded_ops, "on another thread", {},
                                call_sites.intern_inner(*watch.stack));
        }
    });
    call();
}

}  // namespace

void define_other_threads(py::module_& module) {
    module.def("call_watching_threads", &call_watching_threads);
}

}  // namespace graphstep
