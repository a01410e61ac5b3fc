// No public interface shows the value stack, so this one file uses CPython's private headers, as Dynamo does.

#include "core/engine/python/frame_slots.h"

#define Py_BUILD_CORE  // NOLINT(readability-identifier-naming)
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_frame.h>
#include <internal/pycore_interpframe_structs.h>
#else
#include <internal/pycore_frame.h>
#endif

namespace graphstep {

PyObject* frame_slot(PyFrameObject* frame, int index) {
    const auto* slots = &frame->f_frame->localsplus[0];
#if PY_VERSION_HEX >= 0x030E0000
    // The two low bits are tags. With both set, the slot holds a bare integer.
    constexpr uintptr_t tags = 3;
    return (slots[index].bits & tags) == tags ? nullptr
                                              : reinterpret_cast<PyObject*>(slots[index].bits & ~tags);
#else
    return slots[index];
#endif
}

int frame_slot_count(PyFrameObject* frame) {
    PyCodeObject* const code = PyFrame_GetCode(frame);
    const int count = code->co_nlocalsplus + code->co_stacksize;
    Py_DECREF(code);
    return count;
}

}  // namespace graphstep
