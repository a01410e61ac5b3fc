#pragma once

#include <Python.h>

#include <vector>

namespace graphstep {

/// A borrowed reference to one of a running frame's variables or, after those, to a value on its stack. Null
/// if the slot is empty. The slot must be in use, which only the bytecode can tell.
PyObject* frame_slot(PyFrameObject* frame, int index);
/// How many slots the frame has.
int frame_slot_count(PyFrameObject* frame);
/// A borrowed reference to the frame's `f_trace`, or null.
PyObject* trace_function_of(PyFrameObject* frame);

struct CodePosition {
    /// Borrowed from a frame that is running.
    PyCodeObject* code;
    /// In bytes, as `PyFrame_GetLasti` gives it.
    int instruction;
    bool operator==(const CodePosition&) const = default;
};

struct RunningFrame {
    CodePosition position;
    /// CPython's array of its variables.
    const void* slots;

    /// As `frame_slot`, for one of `co_varnames`.
    PyObject* variable(int index) const;
};

/// Adds where each of this thread's frames is, innermost first, up to but excluding `stop`. Returns what
/// stands for the innermost frame, or null if it runs no Python. It needs no GIL, since a thread's frames
/// stay as they are while it is in C++.
const void* walk_own_frames(const void* stop, std::vector<RunningFrame>& frames);

}  // namespace graphstep
