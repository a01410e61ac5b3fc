#include "core/engine/python/other_threads.h"

#include <ATen/record_function.h>

#include "core/base/scope_exit.h"
#include "core/engine/compat/interception.h"
#include "core/engine/python/call_sites.h"

namespace py = pybind11;

namespace graphstep {
namespace {

struct ThreadWatch {
    std::mutex mutex;
    Recorder* recorder = nullptr;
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
    if (thread_recorder().recorder != nullptr || (python == nullptr && !is_intercepting())) {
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

/// Lets another thread record while the one that made this waits. Every method needs the GIL.
class RecorderHandover {
public:
    RecorderHandover()
        : recorder_(Recorder::active()),
          first_op_(static_cast<OpId>(recorder_->so_far().run.ops.size())),
          call_(recorder_->current_call()),
          hints_(recorder_->hints) {
        call_sites().add_anchor();
        ++thread_recorder().uses;
    }

    /// On the other thread. After `take_back` it only calls `work`.
    py::object run(const py::function& work) {
        if (recorder_ == nullptr) {
            return work();
        }
        const Intercepting intercepting(true);
        guest_ = &thread_recorder();
        guest_->recorder = recorder_;
        const ScopeExit leave([this] { std::exchange(guest_, nullptr)->recorder = nullptr; });
        return work();
    }

    bool is_in_op() const { return guest_ != nullptr && guest_->uses > 0; }

    void take_back() {
        if (guest_ != nullptr) {
            guest_->recorder = nullptr;
        }
        while (is_in_op()) {
            const py::gil_scoped_release released;
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        while (recorder_->current_call() != call_) {
            call_sites().drop_anchor();
            recorder_->leave_module({});
        }
        call_sites().drop_anchor();
        recorder_->hints = hints_;
        if (const ChunkedVector<Op>& ops = recorder_->so_far().run.ops; first_op_ < std::ssize(ops)) {
            recorder_->add_past_event({HostEventKind::other_thread, "", first_op_, no_id,
                                       ops[first_op_].stack, ops[first_op_].call});
        }
        recorder_ = nullptr;
        --thread_recorder().uses;
    }

private:
    PythonCallSites& call_sites() const {
        return static_cast<PythonCallSites&>(*recorder_->context().call_sites);
    }

    Recorder* recorder_;
    OpId first_op_;
    CallId call_;
    Recorder::Hints hints_;
    ThreadRecorder* guest_ = nullptr;
};

}  // namespace

void define_other_threads(py::module_& module) {
    module.def("call_watching_threads", &call_watching_threads);
    module.def("note_unrecorded_ops", [](const std::string& where) {
        Recorder::active()->add_event(HostEventKind::unrecorded_ops, where, {});
    });
    py::class_<RecorderHandover>(module, "RecorderHandover")
        .def(py::init())
        .def("run", &RecorderHandover::run)
        .def("is_in_op", &RecorderHandover::is_in_op)
        .def("take_back", &RecorderHandover::take_back);
}

}  // namespace graphstep
