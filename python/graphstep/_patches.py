"""Putting graphstep's watchers into PyTorch for the length of a check."""

import contextlib
import functools
import gc
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import torch

from graphstep import _compat, _native, _placement, _threads
from graphstep._slots import own_attributes

# Never freed, since PyTorch has tables by `id`, in which another function could take a wrapper's place.
_wrappers: dict[tuple[int, _placement.Wrap], Any] = {}


# By owner and name, the attributes that Dynamo must not see replaced, with their originals.
_originals: dict[tuple[Any, str], Any] = {(torch.nn.Module, _compat.MODULE_CALL): _compat.module_call()}
_INHERITED = object()


def _put(owner: Any, name: str, value: Any) -> None:
    if value is not _INHERITED:
        setattr(owner, name, value)
    elif name in vars(owner):
        delattr(owner, name)


def predicts_placement() -> bool:
    """Whether a check on the CPU is under way."""
    return (torch.Tensor, "device") in _originals


@contextlib.contextmanager
def stock_pytorch() -> Iterator[None]:
    """Around compiled code. Dynamo knows PyTorch's functions by identity, and its guards check that."""
    replaced = {
        place: now
        for place, original in _originals.items()
        if (now := vars(place[0]).get(place[1], _INHERITED)) is not original
    }
    for place in replaced:
        _put(*place, _originals[place])
    try:
        yield
    finally:
        for place, value in replaced.items():
            if place in _originals:
                _put(*place, value)


def _wrapper(original: Any, wrap: _placement.Wrap) -> Any:
    if (id(original), wrap) not in _wrappers:
        _wrappers[id(original), wrap] = functools.wraps(original)(wrap(original))
    return _wrappers[id(original), wrap]


def _reference_counts(wrappers: list[Any]) -> list[int]:
    return list(map(sys.getrefcount, wrappers))


def _take_back(wrappers: list[Any], earlier_counts: list[int]) -> None:
    """A module that was imported meanwhile, or a table that was filled, may have kept a wrapper."""
    counts = zip(_reference_counts(wrappers), earlier_counts, strict=True)
    kept = tuple(wrapper for wrapper, (now, then) in zip(wrappers, counts, strict=True) if now > then)
    ids = set(map(id, kept))
    for holder in gc.get_referrers(*kept) if kept else ():
        if type(holder) is list and holder is not wrappers:
            holder[:] = [item.__wrapped__ if id(item) in ids else item for item in holder]
        elif type(holder) is set:
            holder |= {wrapper.__wrapped__ for wrapper in holder.intersection(kept)}
            holder.difference_update(kept)
        elif not issubclass(type(holder), tuple | type) and holder is not _wrappers:
            table = holder if issubclass(type(holder), dict) else own_attributes(holder)
            for key, value in list(dict.items(table)):
                if id(key) in ids:
                    table.setdefault(key.__wrapped__, table.pop(key))
                elif id(value) in ids and key != "__wrapped__":
                    table[key] = value.__wrapped__


class Replacements:
    """Attributes of PyTorch that have been given other values, and the way back."""

    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []

    def __len__(self) -> int:
        return len(self._undo)

    def set(self, owner: Any, name: str, value: Any) -> None:
        if name in vars(owner):
            self._undo.append(functools.partial(setattr, owner, name, vars(owner)[name]))
        else:
            self._undo.append(functools.partial(delattr, owner, name))
        setattr(owner, name, value)

    def _set_outside_compiled_code(self, owner: Any, name: str, value: Any) -> None:
        self._add_item(_originals, (owner, name), vars(owner).get(name, _INHERITED))
        self.set(owner, name, value)

    def _add_item(self, table: dict[Any, Any], key: Any, value: Any) -> None:
        if key not in table:
            self._undo.append(functools.partial(table.pop, key))
            table[key] = value

    def wrap(self, wrappers: _placement.Wrappers) -> None:
        """TorchScript takes the wrappers for the originals, and earlier imports by name get them too."""
        # That table must hold the real functions.
        _compat.cache_device_constructors()
        builtins = _compat.torchscript_builtins()
        made = [_wrapper(getattr(owner, name), wrap) for owner, names, wrap in wrappers for name in names]
        self._undo.append(functools.partial(_take_back, made, _reference_counts(made)))
        by_original: dict[int, Any] = {}
        for owner, names, wrap in wrappers:
            for name in names:
                original = getattr(owner, name)
                replacement = _wrapper(original, wrap)
                # Dynamo never follows a call into these, and they alone see a read after a graph break.
                is_reader = any(names is own for _, own, _ in _placement.READERS)
                (self.set if is_reader else self._set_outside_compiled_code)(owner, name, replacement)
                if isinstance(owner, ModuleType):
                    by_original[id(original)] = replacement
                    if id(original) in builtins:
                        self._add_item(builtins, id(replacement), builtins[id(original)])
        for module_name, module in list(sys.modules.items()) if by_original else ():
            if type(module) is ModuleType and module_name.partition(".")[0] not in ("torch", "graphstep"):
                for name, value in list(vars(module).items()):
                    if id(value) in by_original:
                        self._set_outside_compiled_code(module, name, by_original[id(value)])

    def watch_module_calls(self) -> None:
        self.set(torch.nn.Module, _compat.MODULE_CALL, _native.watch_module_calls(_compat.module_call()))

    def watch_devices(self) -> None:
        self._set_outside_compiled_code(torch.Tensor, "device", _placement.device_property())

    def allow_capturable_optimizers(self) -> None:
        """`capturable=True` is the fix for a host step count, and PyTorch refuses it for CPU parameters."""
        name = _compat.CAPTURABLE_DEVICES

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
            self._undo.pop()()


class Patches:
    def __init__(self) -> None:
        # What the model is told when it asks. Libraries skip their host reads when it is true.
        self.capturing = False
        self._replaced = Replacements()
        self._essential = 0
        self._is_really_capturing: Callable[[], bool] = lambda: False

    def install(self, on_gpu: bool = False) -> None:
        replaced = self._replaced
        if on_gpu:
            self._is_really_capturing = vars(torch.cuda.graphs)[_compat.CAPTURE_QUERY]
        replaced.set(torch.cuda.graphs, _compat.CAPTURE_QUERY, self._is_capturing)
        if not on_gpu:
            replaced.allow_capturable_optimizers()
        self._essential = len(replaced)
        # On a GPU the dispatcher sees every transfer.
        if on_gpu:
            replaced.wrap(_placement.READERS)
        else:
            replaced.wrap(_placement.READERS + _placement.CPU_KERNELS + _placement.PREDICTORS)
            replaced.watch_devices()
        replaced.watch_module_calls()
        for owner, name, wrap in _threads.WRAPPERS:
            replaced.set(owner, name, _wrapper(getattr(owner, name), wrap))

    def remove(self, watchers_only: bool = False) -> None:
        """The rest are what a model written for CUDA graphs needs in order to run on the CPU."""
        self._replaced.undo(self._essential if watchers_only else 0)

    def _is_capturing(self) -> bool:
        _native.note_capture_query()
        # A custom op asks too when graphstep captures the recorded ops.
        return self.capturing or self._is_really_capturing()
