#include "core/engine/python/program_watch.h"

#include <pybind11/functional.h>
#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include "core/engine/live/graph_recording.h"
#include "core/engine/live/output_watch.h"
#include "core/engine/live/program_ops.h"
#include "core/engine/python/python_program.h"
#include "core/trace/json.h"

namespace py = pybind11;

namespace graphstep {
namespace {

struct PythonGraphRecording {
    PythonGraphRecording(const py::object& python_program, const py::str& options)
        : program(python_program),
          recording(program, parse_json(from_python(options)), interpreter_versions()) {}

    py::tuple finish(const py::object& raised, const std::vector<std::string>& inputs, const py::str& file) {
        RecordedGraph graph = recording.finish(program.raised_from(raised), inputs, from_python(file));
        py::list operands;
        for (const auto& [memory, name, op, stack] : graph.operands) {
            operands.append(py::make_tuple(memory, to_python(name), op, json_text(stack)));
        }
        return py::make_tuple(operands, graph.outputs,
                              graph.refusal ? std::optional(json_text(*graph.refusal)) : std::nullopt,
                              json_text(graph.findings), to_python(graph.save_problem));
    }

    PythonProgram program;
    GraphRecording recording;
};

}  // namespace

void define_program_watch(py::module_& module) {
    module.def("watch_this_thread", &watch_this_thread);
    py::class_<PythonGraphRecording>(module, "GraphRecording")
        .def(py::init<const py::object&, const py::str&>())
        .def("stop", [](PythonGraphRecording& graph) { graph.recording.stop(); })
        .def("finish", &PythonGraphRecording::finish);
    py::class_<OutputWatch, std::shared_ptr<OutputWatch>>(module, "OutputWatch")
        .def(py::init([](const std::vector<at::Tensor>& outputs, std::function<int()> current_place,
                         std::function<void(int)> on_stale_read) {
            return std::make_shared<OutputWatch>(
                outputs, OutputWatch::Listener{std::move(current_place), std::move(on_stale_read)});
        }))
        .def("note_replay", &OutputWatch::note_replay);
    module.def("note_view", &OutputWatch::note_view);
    module.def("is_taken_view", &OutputWatch::is_taken_view);
    module.def("forget_view", &OutputWatch::forget_view);
    module.def("note_read", &OutputWatch::note_read);
}

}  // namespace graphstep
