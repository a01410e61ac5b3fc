// graphstep._cuda. It is a module of its own, so that the engine loads without CUDA's libraries.

#include <Python.h>

#include "core/cuda/cuda_gpu.h"

namespace {

PyObject* open_gpu(PyObject* /*module*/, PyObject* /*arguments*/) {
    try {
        return PyCapsule_New(&graphstep::open_cuda_gpu(), graphstep::gpu_capsule, nullptr);
    } catch (const std::exception& error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
        return nullptr;
    }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python chooses the name
PyMODINIT_FUNC PyInit__cuda() {
    static std::array<PyMethodDef, 2> functions{
        {{"open", &open_gpu, METH_NOARGS,
          "Returns the GPU in a capsule, or raises RuntimeError with the reason."},
         {}}};
    static PyModuleDef definition{PyModuleDef_HEAD_INIT, "_cuda", nullptr, 0, functions.data()};
    return PyModule_Create(&definition);
}
