"""A debugger for CUDA graphs. docs/python.md describes `check` and `open`, and docs/prepare.md `prepare`.

The rest of the package is the part of graphstep's engine that only Python can do. Old interpreters must get
as far as its version check, so the syntax here is plain.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphstep._api.capture import Capture, Comparison, Op
    from graphstep._api.capture import open as open
    from graphstep._api.checking import Report, assert_replayable, check
    from graphstep._api.command import ReplayError
    from graphstep._finding import Finding
    from graphstep._prepare.api import prepare
    from graphstep._prepare.errors import CaptureError, MismatchError
    from graphstep._prepare.prepared import Prepared

__all__ = [
    "Capture",
    "CaptureError",
    "Comparison",
    "Finding",
    "MismatchError",
    "Op",
    "Prepared",
    "ReplayError",
    "Report",
    "assert_replayable",
    "check",
    "prepare",
]

_WITH_ENGINE = {
    "_api.checking": ("Report", "assert_replayable", "check"),
    "_prepare.api": ("prepare",),
    "_prepare.prepared": ("Prepared",),
}
_WITHOUT_ENGINE = {
    # `open` is not in `__all__`, so that `import *` does not hide Python's own.
    "_api.capture": ("Capture", "Comparison", "Op", "open"),
    "_api.command": ("ReplayError",),
    "_api.notebook": ("load_ipython_extension",),
    "_finding": ("Finding",),
    "_prepare.errors": ("CaptureError", "MismatchError"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """PyTorch and the engine are loaded on first use, and only if they fit each other."""
        homes = [home for home, names in {**_WITH_ENGINE, **_WITHOUT_ENGINE}.items() if name in names]
        if not homes:
            raise AttributeError(f"module 'graphstep' has no attribute '{name}'")
        problem = homes[0] in _WITH_ENGINE and importlib.import_module("graphstep._engine").startup_problem()
        if problem:
            raise ImportError(problem)
        globals()[name] = getattr(importlib.import_module("graphstep." + homes[0]), name)
        return globals()[name]

    def __dir__() -> "list[str]":
        return [*__all__, "open"]
