#pragma once

#include <Python.h>

namespace graphstep {

/// A borrowed reference to one of a running frame's variables or, after those, to a value on its stack. Null
/// if the slot is empty. The slot must be in use, which only the bytecode can tell.
PyObject* frame_slot(PyFrameObject* frame, int index);
/// How many slots the frame has.
int frame_slot_count(PyFrameObject* frame);

}  // namespace graphstep
