#include "core/engine/compat/python_tensors.h"

#include <torch/csrc/autograd/python_variable.h>

namespace graphstep {

at::Tensor tensor_in(PyObject* object) {
    const bool is_tensor = PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(THPVariableClass)) != 0;
    return is_tensor ? THPVariable_Unpack(object) : at::Tensor();
}

}  // namespace graphstep
