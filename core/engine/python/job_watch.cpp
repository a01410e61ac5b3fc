#include "core/engine/python/job_watch.h"

#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include "core/base/torchrun_variables.h"
#include "core/engine/compat/interception.h"
#include "core/engine/distributed/process_groups.h"
#include "core/engine/distributed/rank_log_writer.h"
#include "core/engine/live/collective_log.h"
#include "core/engine/live/step_recording.h"
#include "core/engine/python/python_program.h"
#include "core/trace/json.h"

namespace py = pybind11;

namespace graphstep {
namespace {

struct PythonStepRecording {
    PythonStepRecording(const py::object& python_program, const py::str& options)
        : program(python_program),
          recording(program, parse_json(from_python(options)), interpreter_versions()) {}

    PythonProgram program;
    StepRecording recording;
};

/// The GIL guards it.
struct PythonRankLog {
    explicit PythonRankLog(const py::str& file) : log(from_python(file)) {}

    void add(const CollectiveCall& call) {
        const py::gil_scoped_acquire gil;
        std::vector<Frame> stack = python_stack(PyThreadState_Get());
        // A GPU's backward pass has a thread of its own, with no Python on it.
        if (stack.empty()) {
            stack = python_stack(oldest_thread());
        }
        log.add(call, owners.tidy(std::move(stack)));
    }

    static PyThreadState* oldest_thread() {
        PyThreadState* thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
        while (PyThreadState_Next(thread) != nullptr) {
            thread = PyThreadState_Next(thread);
        }
        return thread;
    }

    FileOwners owners = file_owners();
    RankLogWriter log;
};

/// No Python function runs here, since the caller may be under `torch.compile`.
std::vector<std::int64_t> ranks_of_group(const std::string& name) {
    return in_python([&] {
        const py::module_ groups = py::module_::import("torch.distributed.distributed_c10d");
        std::vector<std::int64_t> ranks;
        for (const auto& [group, its_name] : py::dict(groups.attr("_pg_names"))) {
            if (its_name.cast<std::string>() == name) {
                for (const py::handle rank : groups.attr("_pg_group_ranks")[group]) {
                    ranks.push_back(rank.cast<std::int64_t>());
                }
            }
        }
        return ranks;
    });
}

bool is_group_for_nccl(const std::string& name) {
    return in_python([&] {
        return py::module_::import("graphstep._distributed.membership").attr("nccl_groups").contains(name);
    });
}

void launch_and_log(const CollectiveCall& call, c10::Device device, const std::function<void()>& launch) {
    DeviceWatch* const watch = DeviceWatch::current();
    watch != nullptr ? log_collective(*watch, call, device,
                                      device.is_cpu() && is_group_for_nccl(call.exchange.group), launch)
                     : launch();
}

}  // namespace

void define_job_watch(py::module_& module) {
    define_collective_ops(&repeat_collective);
    py::class_<PythonRankLog, std::shared_ptr<PythonRankLog>>(module, "RankLogWriter")
        .def(py::init<const py::str&>())
        .def("calls", [](const PythonRankLog& own) { return own.log.calls(); });
    module.def("watch_collectives",
               [](bool imitating, const std::optional<std::shared_ptr<PythonRankLog>>& log) {
                   CollectiveHooks hooks{.ranks_of = &ranks_of_group, .imitating = imitating};
                   hooks.around_launch = &launch_and_log;
                   if (log) {
                       hooks.on_call = std::bind_front(&PythonRankLog::add, *log);
                   }
                   watch_collectives(std::move(hooks));
               });
    module.def("note_collective_completed", [] {
        if (DeviceWatch* const watch = DeviceWatch::current()) {
            note_collective_completed(*watch);
        }
    });
    module.def("collective_is_pending", &collective_is_pending);
    module.def("forget_latest_collective", &forget_latest_collective,
               py::call_guard<py::gil_scoped_release>());
    module.def("fingerprint", &fingerprint);
    module.def("torchrun_variables", &torchrun_variables);
    module.def("interception_key", [] { return static_cast<int>(interception_key()); });
    module.def("intercept_this_thread", [](bool on) {
        install_interception(&Recorder::intercept);
        const bool was_on = is_intercepting();
        intercept_this_thread(on);
        return was_on;
    });
    py::class_<PythonStepRecording>(module, "StepRecording")
        .def(py::init<const py::object&, const py::str&>())
        .def("stop", [](PythonStepRecording& step) { step.recording.stop(); })
        .def("finish",
             [](PythonStepRecording& step, const py::object& raised, const py::str& file) {
                 step.recording.finish(step.program.raised_from(raised), from_python(file));
             })
        .def("save_if_waiting", [](PythonStepRecording& step, const py::str& file) {
            return step.recording.save_if_waiting(from_python(file));
        });
}

}  // namespace graphstep
