"""Putting graphstep's watchers into PyTorch for the length of a check."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
import torch.jit._builtins
import torch.utils._device

from graphstep import _native, _placement

_ABSENT = object()


class Replacements:
    """Attributes of PyTorch that have been given other values, and the way back."""

    def __init__(self) -> None:
        self._undo: list[tuple[Any, str, Any]] = []

    def __len__(self) -> int:
        return len(self._undo)

    def set(self, owner: Any, name: str, value: Any) -> None:
        self._undo.append((owner, name, vars(owner).get(name, _ABSENT)))
        setattr(owner, name, value)

    def wrap(self, wrappers: _placement.Wrappers) -> None:
        """TorchScript takes the wrappers for the originals, and earlier imports by name get them too."""
        # Cached on first use, and must hold the real functions.
        torch.utils._device._device_constructors()
        by_original: dict[int, Any] = {}
        for owner, names, wrap in wrappers:
            for name in names:
                original = getattr(owner, name)
                replacement = functools.wraps(original)(wrap(original))
                self.set(owner, name, replacement)
                if isinstance(owner, ModuleType):
                    by_original[id(original)] = replacement
                    if scripted_as := torch.jit._builtins._find_builtin(original):
                        torch.jit._builtins._register_builtin(replacement, scripted_as)
        for module_name, module in list(sys.modules.items()) if by_original else ():
            if type(module) is ModuleType and module_name.partition(".")[0] not in ("torch", "graphstep"):
                for name, value in list(vars(module).items()):
                    if id(value) in by_original:
                        self.set(module, name, by_original[id(value)])

    def watch_module_calls(self) -> None:
        self.set(torch.nn.Module, "_call_impl", _native.watch_module_calls(torch.nn.Module._call_impl))

    def allow_capturable_optimizers(self) -> None:
        """`capturable=True` is the fix for a host step count, and PyTorch refuses it for CPU parameters."""
        name = "_get_capturable_supported_devices"

        def with_cpu(original: Callable[..., list[str]]) -> Callable[..., list[str]]:
            # torch.distributed.optim compiles it as TorchScript.
            def devices(supports_xla: bool = True) -> list[str]:
                found = original(supports_xla)
                found.append("cpu")
                return found

            return devices

        for module_name, module in list(sys.modules.items()):
            if module_name.startswith("torch.optim.") and name in vars(module):
                self.set(module, name, with_cpu(vars(module)[name]))

    def undo(self, keeping: int = 0) -> None:
        while len(self._undo) > keeping:
            owner, name, original = self._undo.pop()
            if original is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, original)


class Patches:
    def __init__(self) -> None:
        # What the model is told when it asks. Libraries skip their host reads when it is true.
        self.capturing = False
        self._replaced = Replacements()
        self._essential = 0
        self._is_really_capturing: Callable[[], bool] = lambda: False

    def install(self, on_gpu: bool = False, emulated: bool = False) -> None:
        replaced = self._replaced
        if on_gpu:
            self._is_really_capturing = vars(torch.cuda.graphs)["_cuda_isCurrentStreamCapturing"]
        replaced.set(torch.cuda.graphs, "_cuda_isCurrentStreamCapturing", self._is_capturing)
        if not on_gpu:
            replaced.allow_capturable_optimizers()
        self._essential = len(replaced)
        # On a GPU the dispatcher sees every transfer, and under emulation all wrappers are there already.
        if on_gpu:
            replaced.wrap(_placement.READERS)
        elif not emulated:
            replaced.wrap(_placement.READERS + _placement.CPU_KERNELS + _placement.PREDICTORS)
            replaced.set(torch.Tensor, "device", _placement.device_property())
        replaced.watch_module_calls()

    def remove(self, watchers_only: bool = False) -> None:
        """The rest are what a model written for CUDA graphs needs in order to run on the CPU."""
        self._replaced.undo(self._essential if watchers_only else 0)

    def _is_capturing(self) -> bool:
        _native.note_capture_query()
        # A custom op asks too when graphstep captures the recorded ops.
        return self.capturing or self._is_really_capturing()
