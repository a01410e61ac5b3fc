#pragma once

#include <Python.h>

#include <map>

#include "core/engine/record/recorder.h"

namespace graphstep {

/// Gives each `nn.Module` its id. All members need the GIL.
class ModuleNames {
public:
    /// The caller keeps the module alive.
    void name(PyObject* module, const std::string& path) { paths_.emplace(module, std::pair(path, no_id)); }
    /// A module that has no name, as one built inside `forward`, is called after its caller and its type.
    ModuleId id_of(PyObject* module, Recorder& recorder);

private:
    ModuleId intern(const std::string& path, PyObject* module, RecordingContext& context);

    ska::flat_hash_map<PyObject*, std::pair<std::string, ModuleId>> paths_;
    std::map<std::pair<std::string, std::string>, ModuleId> ids_;
};

/// A new reference to a method that calls `call_impl` and tells the active recorder of the call.
/// Hooks would do as much, but their presence turns off PyTorch's fused paths.
PyObject* watch_module_calls(PyObject* call_impl);

}  // namespace graphstep
