"""Points NVIDIA's `cuda.bindings` at the stand-in runtime. It has a copy of the real one, which cannot start.

Its Python modules take their C functions from a table in a Cython module, as they are imported.
"""

import ctypes
import functools
from types import ModuleType
from typing import Any

from graphstep._imports import after_import

_NOT_SUPPORTED = 801
# A table entry's signature begins with the type that it returns.
_ERROR_TYPES = (b"cudaError", b"CUresult")

_signature_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_set_function = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
    ("PyCapsule_SetPointer", ctypes.pythonapi)
)


@functools.cache
def _refusal(name: str) -> Any:
    def refuse() -> int:
        from graphstep import _native

        _native.note_virtual_gpu_limit(f"serve {name}")
        return _NOT_SUPPORTED

    return ctypes.CFUNCTYPE(ctypes.c_int)(refuse)


def _redirect(module: ModuleType) -> None:
    # The stand-in was loaded under the driver's name.
    stand_in = ctypes.CDLL("libcuda.so.1")
    for name, entry in module.__pyx_capi__.items():
        function = getattr(stand_in, name, None) or getattr(stand_in, f"{name}_v2", None)
        if function or (name.startswith("cu") and _signature_of(entry).startswith(_ERROR_TYPES)):
            _set_function(entry, ctypes.cast(function or _refusal(name), ctypes.c_void_p))


def redirect_when_imported() -> None:
    for name in ("cyruntime", "cydriver"):
        after_import(f"cuda.bindings.{name}", _redirect)
