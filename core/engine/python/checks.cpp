#include "core/engine/python/checks.h"

#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include "core/acceptance/acceptance.h"
#include "core/base/error.h"
#include "core/engine/check/checker.h"
#include "core/engine/launch/prepared_model.h"
#include "core/engine/python/python_program.h"
#include "core/report/check_report.h"
#include "core/trace/describe.h"

namespace py = pybind11;

namespace graphstep {
namespace {

struct PythonCheck {
    PythonCheck(const py::object& python_program, const py::str& options)
        : program(python_program),
          checker(program, parse_json(from_python(options)), interpreter_versions()) {}

    PythonProgram program;
    Checker checker;
};

std::string accepted_json(const PythonCheck& check, std::vector<std::string> ignored_rules,
                          const py::str& baseline) {
    Capture capture = check.checker.capture();
    Acceptance({std::move(ignored_rules), from_python(baseline)}, capture.options.target).apply(capture);
    Json json = check_json(capture);
    json["text"] = check_text(capture);
    json["reason"] = verdict_reason(capture);
    json["passes"] =
        verdict_after_acceptance(capture.findings, capture.verdict == Verdict::failed) == Verdict::replayable;
    return json_text(json);
}

std::unique_ptr<PreparedModel> prepared_model(const PythonCheck& check, int outputs, int gradients,
                                              OpId backward_op, std::vector<at::Tensor> seeds,
                                              bool fold_batch_norm, int streams, bool copy_outputs) {
    const Recording* captured = check.checker.captured();
    if (captured == nullptr) {
        throw InputError("the model did not get through its captured call");
    }
    return std::make_unique<PreparedModel>(check.checker.capture(), *captured,
                                           PrepareOptions{outputs, gradients, backward_op, std::move(seeds),
                                                          fold_batch_norm, streams, copy_outputs});
}

}  // namespace

void define_checks(py::module_& module) {
    using Unlocked = py::call_guard<py::gil_scoped_release>;
    py::class_<PythonCheck>(module, "Check")
        .def(py::init<const py::object&, const py::str&>())
        .def(
            "run", [](PythonCheck& check) { check.checker.run(); }, Unlocked())
        .def("load", [](PythonCheck& check) { check.checker.load(); })
        .def("wants_call", [](const PythonCheck& check) { return check.checker.wants_call(); })
        .def(
            "make_run", [](PythonCheck& check) { check.checker.make_run(); }, Unlocked())
        .def("evaluate_so_far", [](PythonCheck& check) { return check.checker.evaluate_so_far(); })
        .def("take_last_run_as_capture", [](PythonCheck& check) { check.checker.take_last_run_as_capture(); })
        .def("note_changed_result",
             [](PythonCheck& check, const py::str& how) {
                 check.checker.note_changed_result(from_python(how));
             })
        .def("has_verdict", [](const PythonCheck& check) { return check.checker.has_verdict(); })
        .def("json", [](const PythonCheck& check) { return json_text(check_json(check.checker.capture())); })
        .def("text", [](const PythonCheck& check) { return to_python(check_text(check.checker.capture())); })
        .def("accepted_json", &accepted_json)
        .def(
            "save",
            [](PythonCheck& check, const py::str& file, bool in_process_log) {
                check.checker.save(from_python(file), in_process_log
                                                          ? RecordingSession::Tensors::in_process_log
                                                          : RecordingSession::Tensors::in_memory);
            },
            py::arg("file"), py::arg("in_process_log") = false);

    const py::class_<SavedValues, std::shared_ptr<SavedValues>> opaque(module, "SavedValues");
    py::class_<PreparedModel>(module, "PreparedModel")
        .def(py::init(&prepared_model), py::arg("check"), py::arg("outputs"), py::arg("gradients"),
             py::arg("backward_op"), py::arg("seeds"), py::arg("fold_batch_norm"), py::arg("streams"),
             py::arg("copy_outputs"), py::keep_alive<1, 2>())
        .def("forward", &PreparedModel::forward, Unlocked())
        .def("backward", &PreparedModel::backward, Unlocked())
        .def("state_storage", &PreparedModel::state_storage)
        .def("move_state", &PreparedModel::move_state, Unlocked())
        .def("input_storage", &PreparedModel::input_storage)
        .def("output_storage", &PreparedModel::output_storage)
        .def("backward_reads", &PreparedModel::backward_reads)
        .def("forward_writes", &PreparedModel::forward_writes)
        .def("folded_storages", &PreparedModel::folded_storages)
        .def("folded_norms", &PreparedModel::folded_norms)
        .def("save_rewritten", [](const PreparedModel& model, const py::str& file) {
            model.save_rewritten(from_python(file));
        });
    module.def("recorded_ops", [] {
        const Recorder* const recorder = Recorder::active();
        return recorder != nullptr ? recorder->so_far().run.ops.size() : 0;
    });
}

}  // namespace graphstep
