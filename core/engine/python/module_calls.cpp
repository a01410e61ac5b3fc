#include "core/engine/python/module_calls.h"

#include "core/engine/compat/python_tensors.h"
#include "core/engine/python/call_sites.h"

namespace graphstep {
namespace {

constexpr int deepest_output = 4;

void collect_tensors(PyObject* value, int depth, c10::SmallVectorImpl<at::Tensor>& tensors) {
    if (at::Tensor tensor = tensor_in(value); tensor.defined()) {
        tensors.push_back(std::move(tensor));
    } else if (depth == deepest_output) {
        return;
    } else if (PyTuple_Check(value) || PyList_Check(value)) {
        for (Py_ssize_t index = 0; index < PySequence_Fast_GET_SIZE(value); ++index) {
            collect_tensors(PySequence_Fast_GET_ITEM(value, index), depth + 1, tensors);
        }
    } else if (PyDict_Check(value)) {
        PyObject* element = nullptr;
        for (Py_ssize_t cursor = 0; PyDict_Next(value, &cursor, nullptr, &element) != 0;) {
            collect_tensors(element, depth + 1, tensors);
        }
    } else if (value != Py_None && PyObject_HasAttrString(value, "__dataclass_fields__") != 0) {
        if (PyObject* fields = PyObject_GenericGetDict(value, nullptr)) {
            collect_tensors(fields, depth, tensors);
            Py_DECREF(fields);
        }
        PyErr_Clear();
    }
}

PyObject* call_module(PyObject* call_impl, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
    Recorder* const recorder = Recorder::active();
    if (recorder == nullptr || recorder->inside_custom_op() || count == 0) {
        return PyObject_Vectorcall(call_impl, arguments, count, keywords);
    }
    auto& call_sites = static_cast<PythonCallSites&>(*recorder->context().call_sites);
    recorder->enter_module(call_sites.module_names.id_of(arguments[0], *recorder));
    call_sites.add_anchor();
    PyObject* const result = PyObject_Vectorcall(call_impl, arguments, count, keywords);
    if (thread_recorder().recorder != recorder) {
        // The thread that handed it over has taken it back, and ended this call.
        return result;
    }
    call_sites.drop_anchor();
    c10::SmallVector<at::Tensor, 4> outputs;
    if (result != nullptr) {
        collect_tensors(result, 0, outputs);
    }
    recorder->leave_module(outputs);
    return result;
}

}  // namespace

ModuleId ModuleNames::id_of(PyObject* module, Recorder& recorder) {
    if (const auto named = paths_.find(module); named != paths_.end()) {
        auto& [path, id] = named->second;
        return id = id != no_id ? id : intern(path, module, recorder.context());
    }
    const ModuleId caller = recorder.current_module();
    const std::string prefix = caller == no_id ? "" : recorder.context().symbols.modules[caller].path;
    return intern(prefix + (prefix.empty() ? "" : ".") + Py_TYPE(module)->tp_name, module,
                  recorder.context());
}

ModuleId ModuleNames::intern(const std::string& path, PyObject* module, RecordingContext& context) {
    const std::scoped_lock lock(context.mutex);
    const auto [entry, added] = ids_.try_emplace({path, Py_TYPE(module)->tp_name},
                                                 static_cast<ModuleId>(context.symbols.modules.size()));
    if (added) {
        context.symbols.modules.push_back({path, entry->first.second});
    }
    return entry->second;
}

PyObject* watch_module_calls(PyObject* call_impl) {
    // CPython takes every kind of function under one type.
    static const auto entry = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(&call_module));
    static PyMethodDef definition{"_call_impl", entry, METH_FASTCALL | METH_KEYWORDS, nullptr};
    PyObject* const function = PyCFunction_New(&definition, call_impl);
    PyObject* const method = function != nullptr ? PyInstanceMethod_New(function) : nullptr;
    Py_XDECREF(function);
    return method;
}

}  // namespace graphstep
