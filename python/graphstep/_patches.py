"""Putting graphstep's watchers into PyTorch for the length of a check."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
import torch.jit._builtins
import torch.utils._device

from graphstep import _native, _placement

_ABSENT = object()


class Patches:
    def __init__(self) -> None:
        # What the model is told when it asks. Libraries skip their host reads when it is true.
        self.capturing = False
        self._undo: list[tuple[Any, str, Any]] = []
        self._essential = 0

    def install(self, on_gpu: bool = False) -> None:
        self._set(torch.cuda.graphs, "_cuda_isCurrentStreamCapturing", self._is_capturing)
        if not on_gpu:
            self._allow_capturable_optimizers()
        self._essential = len(self._undo)
        # Cached on first use, and must hold the real functions.
        torch.utils._device._device_constructors()
        wrappers: dict[int, Any] = {}
        for owner, name, replacement in _placement.replacements(on_gpu):
            original = getattr(owner, name)
            self._set(owner, name, replacement)
            if isinstance(owner, ModuleType):
                wrappers[id(original)] = replacement
                if scripted_as := torch.jit._builtins._find_builtin(original):
                    torch.jit._builtins._register_builtin(replacement, scripted_as)
        self._replace_imported(wrappers)
        self._set(torch.nn.Module, "_call_impl", _native.watch_module_calls(torch.nn.Module._call_impl))

    def remove(self, watchers_only: bool = False) -> None:
        """The rest are what a model written for CUDA graphs needs in order to run on the CPU."""
        while len(self._undo) > (self._essential if watchers_only else 0):
            owner, name, original = self._undo.pop()
            if original is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, original)

    def _set(self, owner: Any, name: str, value: Any) -> None:
        self._undo.append((owner, name, vars(owner).get(name, _ABSENT)))
        setattr(owner, name, value)

    def _replace_imported(self, wrappers: dict[int, Any]) -> None:
        """Reaches names bound by `from torch import arange`."""
        for module_name, module in list(sys.modules.items()):
            if type(module) is ModuleType and module_name.partition(".")[0] not in ("torch", "graphstep"):
                for name, value in list(vars(module).items()):
                    if id(value) in wrappers:
                        self._set(module, name, wrappers[id(value)])

    def _is_capturing(self) -> bool:
        _native.note_capture_query()
        return self.capturing

    def _allow_capturable_optimizers(self) -> None:
        """`capturable=True` is the fix for a host step count, and PyTorch refuses it for CPU parameters."""
        name = "_get_capturable_supported_devices"

        def with_cpu(original: Callable[..., list[str]]) -> Callable[..., list[str]]:
            return lambda *args, **kwargs: [*original(*args, **kwargs), "cpu"]

        for module_name, module in list(sys.modules.items()):
            if module_name.startswith("torch.optim.") and name in vars(module):
                self._set(module, name, with_cpu(vars(module)[name]))
