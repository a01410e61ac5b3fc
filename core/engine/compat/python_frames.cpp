// No public interface shows the value stack, or reads frames without the GIL, so this one file uses CPython's
// private headers, as Dynamo does.

#include "core/engine/compat/python_frames.h"

#include <type_traits>

#define Py_BUILD_CORE  // NOLINT(readability-identifier-naming)
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_frame.h>
#include <internal/pycore_interpframe_structs.h>
#else
#include <internal/pycore_frame.h>
#endif

namespace graphstep {

PyObject* frame_slot(PyFrameObject* frame, int index) {
    return RunningFrame{{}, static_cast<const void*>(&frame->f_frame->localsplus[0])}.variable(index);
}

PyObject* RunningFrame::variable(int index) const {
    using Slot = std::remove_extent_t<decltype(_PyInterpreterFrame::localsplus)>;
    const Slot slot = static_cast<const Slot*>(slots)[index];
#if PY_VERSION_HEX >= 0x030E0000
    // The two low bits are tags. With both set, the slot holds a bare integer.
    constexpr uintptr_t tags = 3;
    return (slot.bits & tags) == tags ? nullptr : reinterpret_cast<PyObject*>(slot.bits & ~tags);
#else
    return slot;
#endif
}

int frame_slot_count(PyFrameObject* frame) {
    PyCodeObject* const code = PyFrame_GetCode(frame);
    const int count = code->co_nlocalsplus + code->co_stacksize;
    Py_DECREF(code);
    return count;
}

PyObject* trace_function_of(PyFrameObject* frame) {
    return frame->f_trace == Py_None ? nullptr : frame->f_trace;
}

const void* walk_own_frames(const void* stop, std::vector<RunningFrame>& frames) {
    const PyThreadState* const thread = PyGILState_GetThisThreadState();
    if (thread == nullptr) {
        return nullptr;
    }
#if PY_VERSION_HEX >= 0x030D0000
    _PyInterpreterFrame* const innermost = thread->current_frame;
#else
    _PyInterpreterFrame* const innermost = thread->cframe->current_frame;
#endif
    for (_PyInterpreterFrame* frame = innermost; frame != nullptr && frame != stop; frame = frame->previous) {
        // The interpreter's own frames, which call into it from C, come after this owner.
        if (frame->owner > FRAME_OWNED_BY_FRAME_OBJECT) {
            continue;
        }
#if PY_VERSION_HEX >= 0x030E0000
        auto* const code = reinterpret_cast<PyCodeObject*>(frame->f_executable.bits & ~uintptr_t{3});
#elif PY_VERSION_HEX >= 0x030D0000
        auto* const code = reinterpret_cast<PyCodeObject*>(frame->f_executable);
#else
        PyCodeObject* const code = frame->f_code;
#endif
#if PY_VERSION_HEX >= 0x030C0000
        const int instruction = PyUnstable_InterpreterFrame_GetLasti(frame);
#else
        const int instruction = _PyInterpreterFrame_LASTI(frame) * 2;
#endif
        // Nor does Python show a frame that has not got to its first line.
        if (frame->owner == FRAME_OWNED_BY_GENERATOR || instruction >= 2 * code->_co_firsttraceable) {
            frames.push_back({{code, instruction}, static_cast<const void*>(&frame->localsplus[0])});
        }
    }
    return innermost;
}

}  // namespace graphstep
