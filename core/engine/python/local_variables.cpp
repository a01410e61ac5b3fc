#include "core/engine/python/local_variables.h"

#include "core/engine/compat/python_tensors.h"

namespace graphstep {
namespace {

std::vector<std::string> variable_names(PyCodeObject* code) {
    std::vector<std::string> names;
    const PyGILState_STATE gil = PyGILState_Ensure();
    if (PyObject* const tuple = PyCode_GetVarnames(code)) {
        for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(tuple); ++index) {
            const char* const name = PyUnicode_AsUTF8(PyTuple_GET_ITEM(tuple, index));
            names.emplace_back(name != nullptr ? name : "?");
        }
        Py_DECREF(tuple);
    }
    PyGILState_Release(gil);
    return names;
}

}  // namespace

void LocalVariables::note(Recorder& recorder, const RunningFrame& frame, StackId caller, StackId stack) {
    const auto [known, is_new] = functions_.try_emplace({caller, frame.position.code});
    std::vector<Local>& locals = known->second;
    if (is_new) {
        for (const std::string& name : variable_names(frame.position.code)) {
            locals.push_back({name});
        }
    }
    const auto position = static_cast<OpId>(recorder.so_far().run.ops.size());
    for (int slot = 0; Local& local : locals) {
        PyObject* const value = frame.variable(slot++);
        const at::Tensor tensor = value != nullptr ? tensor_in(value) : at::Tensor();
        const TensorId id = tensor.defined() ? recorder.find_tensor(tensor) : no_id;
        const void* const held = tensor.defined() ? tensor.unsafeGetTensorImpl() : nullptr;
        local.seen_at = held != nullptr && held == local.unused ? local.seen_at : position;
        local.unused = id == no_id ? held : nullptr;
        if (std::exchange(local.tensor, id) != id) {
            recorder.add_variable({local.name, id, local.seen_at, stack});
        }
    }
}

}  // namespace graphstep
