#include "core/engine/python/program_watch.h"

#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include "core/engine/keep/replay_keeper.h"
#include "core/engine/live/compiled_outputs.h"
#include "core/engine/live/device_watch.h"
#include "core/engine/live/graph_recording.h"
#include "core/engine/live/output_watch.h"
#include "core/engine/live/pinned_memory.h"
#include "core/engine/python/python_program.h"
#include "core/engine/values/memory.h"
#include "core/engine/values/own_work.h"
#include "core/trace/json.h"

namespace graphstep {

namespace py = pybind11;

namespace {

/// What the probes write events with. After a fork or the log's end, they go nowhere.
class PythonLog {
public:
    PythonLog(const py::str& folder, const py::str& inbox, const py::str& messages, std::int64_t limit_bytes,
              const std::string& keep_replays)
        : log(ProcessLog::start({from_python(folder), from_python(messages), limit_bytes})),
          keeper(*new ReplayKeeper(log, ReplaySelection(keep_replays),
                                   std::filesystem::path(from_python(inbox)) / keep_requests_name)) {
        log.call_sites = std::make_unique<PythonCallSites>(log.stacks(), *owners_);
    }

    /// `frames` is a Python stack, outermost first, or None for where this thread is.
    StackId stack_of(const py::object& frames) {
        return frames.is_none() ? log.current_stack()
                                : log.stacks().add_stack(owners_->tidy(frames_from(frames)));
    }
    void append(Event::Detail what, const py::object& frames = py::none()) {
        if (is_open()) {
            log.append(std::move(what), stack_of(frames));
        }
    }
    bool is_open() const { return ProcessLog::current() == &log; }
    DeviceWatch& devices() {
        if (!is_open()) {
            throw std::runtime_error("the process's log has ended");
        }
        return DeviceWatch::start(log);
    }
    AllocationId allocation_of(const at::Tensor& tensor) {
        return is_opaque(tensor) ? 0 : devices().range_of(tensor).allocation;
    }

    void end_capture(GraphId graph, const py::str& file, const py::str& error, bool is_refused,
                     const std::vector<UsedMemory>& memory) {
        CaptureEnd end{graph, from_python(file), from_python(error), is_refused};
        for (const auto& [bytes, use, stack] : memory) {
            GraphMemory& logged = end.memory.emplace_back(use);
            logged.allocation = allocation_of(bytes);
            logged.stack = stack.empty() ? log.current_stack() : log.stacks().add_stack(stack);
        }
        append(std::move(end));
    }

    ProcessLog& log;
    /// It is never destroyed, since a forked process must not free its parent's CUDA memory.
    ReplayKeeper& keeper;

private:
    /// The log's call sites use it for as long as the process lasts.
    const FileOwners* owners_ = new FileOwners(file_owners());
};

struct PythonGraphRecording {
    PythonGraphRecording(const py::object& python_program, const py::str& options)
        : program(python_program),
          recording(program, parse_json(from_python(options)), interpreter_versions()) {}

    py::tuple finish(const py::object& raised, const std::vector<std::string>& inputs, const py::str& file) {
        RecordedGraph graph = recording.finish(program.raised_from(raised), inputs, from_python(file));
        captured = graph.captured;
        return py::make_tuple(std::move(graph.memory),
                              graph.refusal ? std::optional(json_text(*graph.refusal)) : std::nullopt,
                              json_text(graph.findings), to_python(graph.save_problem));
    }

    PythonProgram program;
    GraphRecording recording;
    std::shared_ptr<CapturedGraph> captured;
};

void define_used_memory(py::module_& module) {
    py::class_<UsedMemory> used(module, "UsedMemory");
    used.def(py::init([](const at::Tensor& tensor, const py::str& name, bool is_input) {
                 return UsedMemory{tensor,
                                   {.name = from_python(name), .is_input = is_input, .is_output = !is_input}};
             }),
             py::arg("tensor"), py::arg("name"), py::arg("is_input"))
        .def_readonly("tensor", &UsedMemory::bytes)
        .def_property(
            "weight", [](const UsedMemory& memory) { return memory.use.weight; },
            [](UsedMemory& memory, AllocationId weight) { memory.use.weight = weight; })
        .def_property_readonly("is_input", [](const UsedMemory& memory) { return memory.use.is_input; })
        .def_property_readonly("is_output", [](const UsedMemory& memory) { return memory.use.is_output; });
    for (const auto& [name, member] :
         {std::pair("name", &GraphMemory::name), std::pair("gradient_of", &GraphMemory::gradient_of)}) {
        used.def_property(
            name, [member](const UsedMemory& memory) { return to_python(memory.use.*member); },
            [member](UsedMemory& memory, const py::str& text) { memory.use.*member = from_python(text); });
    }
}

void define_graph_events(py::class_<PythonLog>& log) {
    log.def("watch_gpu", [](PythonLog& self) { self.devices().watch_gpu(); })
        .def("allocation_of", &PythonLog::allocation_of)
        .def("is_written_by",
             [](PythonLog& self, GraphId graph, const at::Tensor& tensor) {
                 const AllocationId allocation = self.allocation_of(tensor);
                 bool is_written = false;
                 self.devices().log.read_state([&](const ProgramState& state) {
                     is_written = state.graphs.contains(graph) &&
                                  std::ranges::any_of(state.graphs.at(graph).ops, [&](const CapturedOp& op) {
                                      return has_allocation(op.launch.writes, allocation);
                                  });
                 });
                 return is_written;
             })
        .def("host_allocation",
             [](PythonLog& self, std::uintptr_t address, std::int64_t bytes) {
                 self.devices().note_host_allocation(address, bytes);
             })
        .def("host_free",
             [](PythonLog& self, std::uintptr_t address) {
                 self.is_open() ? self.devices().freed(address) : void();
             })
        .def("begin_capture",
             [](PythonLog& self, bool on_gpu, bool is_emulated) {
                 return self.devices().begin_capture(on_gpu, is_emulated);
             })
        .def("destroy_graph",
             [](PythonLog& self, GraphId graph) {
                 self.append(GraphDestroy{graph});
                 self.is_open() ? self.keeper.remove_graph(graph) : void();
             })
        .def("stop_capturing", [](PythonLog& self, GraphId graph) { self.devices().stop_capturing(graph); })
        .def("end_capture", &PythonLog::end_capture)
        .def("replay",
             [](PythonLog& self, GraphId graph, bool on_gpu, GraphId forward_graph,
                std::int64_t forward_replay, std::optional<StackId> stack) {
                 note_uploads_of(self.devices(), graph);
                 return self.devices().note_replay({graph, no_id, forward_graph, forward_replay}, on_gpu,
                                                   stack);
             })
        .def("begin_backward",
             [](PythonLog& self, const py::object& frame) {
                 const StackId stack = self.log.stacks().add_frame(
                     self.log.current_stack(), {.file = from_python(frame[py::int_(0)]),
                                                .line = frame[py::int_(1)].cast<int>(),
                                                .function = from_python(frame[py::int_(2)]),
                                                .library = true});
                 static_cast<PythonCallSites&>(*self.log.call_sites).set_backward_stack(stack);
             })
        .def("kept_view", [](PythonLog& self, const at::Tensor& view, const py::object& frames) {
            OutputWatch::note_view(self.log, view, self.stack_of(frames));
        });
}

void define_replay_keeping(py::class_<PythonLog>& log) {
    const py::call_guard<py::gil_scoped_release> without_gil;
    log.def("keep_replays_of",
            [](PythonLog& self, GraphId graph, const py::str& file, PythonGraphRecording& recording) {
                std::string name = from_python(file);
                const py::gil_scoped_release released;
                if (recording.captured && self.is_open()) {
                    self.keeper.add_graph(graph, std::move(name), std::move(recording.captured));
                }
            })
        .def(
            "before_replay", [](PythonLog& self, GraphId graph) { self.keeper.before_replay(graph); },
            without_gil)
        .def(
            "after_replay",
            [](PythonLog& self, GraphId graph) { self.is_open() ? self.keeper.after_replay(graph) : void(); },
            without_gil)
        .def(
            "close",
            [](PythonLog& self) {
                self.is_open() ? self.keeper.finish() : void();
                self.log.close();
            },
            without_gil);
}

void define_python_events(py::class_<PythonLog>& log) {
    using Text = const py::str&;
    using Frames = const py::object&;
    log.def("variable_rebound",
            [](PythonLog& self, GraphId graph, Text name, AllocationId from, AllocationId to, bool is_alike,
               bool is_captured_view, Frames frames) {
                self.append(VariableRebound{graph, from_python(name), from, to, is_alike, is_captured_view},
                            frames);
            })
        .def("optimizer_setting",
             [](PythonLog& self, GraphId graph, int group, Text name, Text value) {
                 self.append(OptimizerSetting{graph, group, from_python(name), from_python(value)});
             })
        .def("value_read",
             [](PythonLog& self, GraphId graph, std::int64_t variable, Text name, Text value, int kind,
                bool decides_branch, Frames frames) {
                 self.append(ValueRead{graph, variable, from_python(name), from_python(value),
                                       static_cast<ValueRead::Kind>(kind), decides_branch},
                             frames);
             })
        .def("value_changed",
             [](PythonLog& self, GraphId graph, std::int64_t variable, Text value, bool is_restored) {
                 self.append(ValueChanged{graph, variable, from_python(value), is_restored});
             })
        .def("state_changed",
             [](PythonLog& self, GraphId graph, int kind, Text name, AllocationId from, AllocationId to,
                int last_line, bool is_variable, Frames frames) {
                 self.append(StateChanged{graph, static_cast<StateChanged::Kind>(kind), from_python(name),
                                          from, to, last_line, is_variable},
                             frames);
             })
        .def("capture_call",
             [](PythonLog& self, GraphId graph, int kind) {
                 self.append(CaptureCall{graph, static_cast<CaptureCall::Kind>(kind)});
             })
        .def("replay_arguments",
             [](PythonLog& self, GraphId graph, Text shapes) {
                 self.append(ReplayArguments{graph, from_python(shapes)});
             })
        .def("uncaught_exception",
             [](PythonLog& self, Text type, Text message, int rank, bool is_from_launcher, Frames frames) {
                 self.append(
                     UncaughtException{from_python(type), from_python(message), rank, is_from_launcher},
                     frames);
             })
        .def("unsupported",
             [](PythonLog& self, Text message, Text fix, Frames frames) {
                 self.append(Gap{Gap::Cause::unsupported, 0, from_python(message), from_python(fix)}, frames);
             })
        .def("own_failure", [](PythonLog& self, Text message) {
            self.append(Gap{Gap::Cause::own_failure, 0, from_python(message)});
        });
}

void define_compile_events(py::class_<PythonLog>& log) {
    using Text = const py::str&;
    using Frames = const py::object&;
    log.def("compiled_function",
            [](PythonLog& self, FunctionId function, Text name, bool wants_graphs, Frames frames) {
                self.append(CompiledFunction{function, from_python(name), wants_graphs}, frames);
            })
        .def("compiled_work",
             [](PythonLog& self, FunctionId function, int phase) {
                 if (self.is_open()) {
                     self.log.append(CompiledWork{function, static_cast<CompiledWork::Phase>(phase)}, no_id);
                 }
             })
        .def("compile_decision",
             [](PythonLog& self, FunctionId function, int kind, Text region, Text reason,
                bool for_lack_of_gpu, Frames frames) {
                 self.append(
                     CompileDecision{from_python(region), from_python(reason),
                                     static_cast<CompileDecision::Kind>(kind), for_lack_of_gpu, function},
                     frames);
             })
        .def("compiled_recording",
             [](PythonLog& self, GraphId graph, FunctionId function, GraphId parent, Text name) {
                 self.append(CompiledRecording{graph, function, parent, from_python(name)});
             })
        .def("out_of_bounds", [](PythonLog& self, Text message,
                                 Frames frames) { self.append(OutOfBounds{from_python(message)}, frames); })
        .def("compiled_outputs",
             [](PythonLog& /*self*/, const std::vector<at::Tensor>& outputs, GraphId graph,
                bool are_gradients, StackId stack) {
                 add_compiled_outputs(outputs,
                                      {.graph = graph, .made_at = stack, .is_gradient = are_gradients});
             })
        .def("end_compiled_step", [](PythonLog& /*self*/, int device, StackId stack,
                                     bool raises) { end_compiled_step(device, stack, raises); })
        .def("current_stack", [](PythonLog& self) { return self.log.current_stack(); })
        .def("keep_pool_outputs",
             [](PythonLog& self, GraphId graph, const std::vector<at::Tensor>& outputs) {
                 self.devices().keep_pool_outputs(graph, outputs);
             })
        .def("overwrite_compiled_outputs",
             [](PythonLog& /*self*/, int device) { overwrite_compiled_outputs(device); })
        .def("use_compiled_outputs",
             [](PythonLog& self, const std::vector<at::Tensor>& inputs, bool is_backward, bool in_place) {
                 note_use_of_compiled_outputs(
                     self.log, std::vector<c10::IValue>(inputs.begin(), inputs.end()),
                     in_place ? OutputUse::in_place : OutputUse::values, is_backward);
             })
        .def("explain_overwritten_output", [](PythonLog& self, Frames frames) {
            return explain_overwritten_output(self.log, self.stack_of(frames));
        });
}

/// For the wrappers of PyTorch's methods, which any process may call.
void define_device_notes(py::module_& module) {
    const auto watched = [](const auto& note) {
        if (DeviceWatch* const watch = OwnWork::is_under_way() ? nullptr : DeviceWatch::current()) {
            note(*watch);
        }
    };
    module.def("note_host_read", [=](const at::Tensor& tensor, bool is_numpy) {
        watched([&](DeviceWatch& watch) { note_host_read(watch, tensor, is_numpy); });
    });
    module.def("note_address_taken", [=](const at::Tensor& tensor) {
        watched([&](DeviceWatch& watch) { watch.note_unseen_write(tensor); });
    });
    module.def("note_event_done", [=](std::uintptr_t event) {
        watched([&](DeviceWatch& watch) { watch.event_synchronized(event); });
    });
    module.def("note_stream_done", [=](std::uintptr_t stream) {
        watched([&](DeviceWatch& watch) { watch.stream_synchronized(stream); });
    });
    module.def("note_cuda_error", [=](const py::str& message) {
        watched([&](DeviceWatch& watch) { watch.note_error(from_python(message)); });
    });
    module.def("call_unlogged",
               [](const py::object& function, const py::args& args, const py::kwargs& kwargs) {
                   const OwnWork unlogged;
                   return function(*args, **kwargs);
               });
}

}  // namespace

void define_program_watch(py::module_& module) {
    define_device_notes(module);
    define_used_memory(module);
    py::class_<PythonLog> log(module, "ProcessLog");
    log.def(py::init<const py::str&, const py::str&, const py::str&, std::int64_t, const std::string&>())
        .def("is_open", &PythonLog::is_open)
        .def("set_test", [](PythonLog& own, const py::str& name) { own.log.set_test(from_python(name)); });
    define_replay_keeping(log);
    define_graph_events(log);
    define_python_events(log);
    define_compile_events(log);

    py::class_<PythonGraphRecording>(module, "GraphRecording")
        .def(py::init<const py::object&, const py::str&>())
        .def("stop", [](PythonGraphRecording& graph) { graph.recording.stop(); })
        .def("finish", &PythonGraphRecording::finish);

    py::class_<OutputWatch>(module, "OutputWatch")
        .def(py::init<GraphId, const std::vector<at::Tensor>&>())
        .def("note_replay", &OutputWatch::note_replay)
        .def("other_uses", &OutputWatch::other_uses);
    module.def("is_taken_view", &OutputWatch::is_taken_view);
    module.def("forget_view", &OutputWatch::forget_view);
    module.def("note_read", [](const at::Tensor& tensor) {
        if (ProcessLog* const current = ProcessLog::current()) {
            OutputWatch::note_read(*current, tensor);
        }
    });
}

}  // namespace graphstep
