"""Captures a PyTorch model's work once and replays it. docs/prepare.md describes `prepare`.

The rest of the package is the part of graphstep's engine that only Python can do. Old interpreters must get
as far as its version check, so the syntax here is plain.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphstep._prepare.api import prepare
    from graphstep._prepare.errors import CaptureError, Finding, MismatchError
    from graphstep._prepare.prepared import Prepared

__all__ = ["CaptureError", "Finding", "MismatchError", "Prepared", "prepare"]

_HOMES = {"prepare": "api", "Prepared": "prepared"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """PyTorch and the engine are loaded on first use, and only if they fit each other."""
        if name not in __all__:
            raise AttributeError(f"module 'graphstep' has no attribute '{name}'")
        problem = name in _HOMES and importlib.import_module("graphstep._engine").startup_problem()
        if problem:
            raise ImportError(problem)
        home = importlib.import_module("graphstep._prepare." + _HOMES.get(name, "errors"))
        globals()[name] = getattr(home, name)
        return globals()[name]

    def __dir__() -> "list[str]":
        return __all__
