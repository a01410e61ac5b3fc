"""Noticing when something of the model's that is baked into the capture has changed."""

import contextlib
import reprlib
import sys
import weakref
from collections.abc import Iterator
from operator import is_
from types import CellType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import torch

from graphstep._frames import is_own_code, owner_of
from graphstep._prepare.errors import MismatchError
from graphstep._prepare.forms import same_constant
from graphstep._slots import Slot, names_used, own_attributes, reachable

MOST_ITEMS = 64
# Hooks are no part of this: tools add them to watch a model.
_BOOKKEEPING = set(vars(torch.nn.Module())) - {"training"}


class _Attributes:
    """For a scripted module, which keeps them in C++."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        return getattr(self._owner, name)


def _attribute_slots(slot: Slot) -> Iterator[Slot]:
    value, prefix = slot.value, f"{slot.name}." if slot.name else ""
    if isinstance(value, FunctionType) and is_own_code(value.__code__.co_filename):
        table = value.__globals__
        yield from (
            Slot(name, table[name], table, name) for name in names_used(value.__code__) if name in table
        )
    elif issubclass(type(value), torch.jit.ScriptModule):
        yield Slot(prefix + "training", value.training, _Attributes(value), "training")
    elif not issubclass(type(value), torch.Tensor | ModuleType | type | FunctionType):
        table = own_attributes(value)
        yield from (Slot(f"{prefix}{key}", table[key], table, key) for key in table.keys() - _BOOKKEEPING)
        if issubclass(type(value), torch.nn.Module):
            for optional in (value._parameters, value._buffers):
                yield from (
                    Slot(prefix + key, None, optional, key) for key in optional if optional[key] is None
                )


class _Contents:
    """A small list or dict as it was."""

    def __init__(self, name: str, container: Any) -> None:
        self.name, self.container, self.size = name, container, len(container)
        keys = container if isinstance(container, dict) else range(len(container))
        self.items = [Slot(f"{name}[{key!r}]", container[key], container, key) for key in keys]


class SlotWatch:
    """Says in a few nanoseconds a slot whether each still holds the very same object."""

    def __init__(self, slots: list[Slot]) -> None:
        self.slots = [
            slot for slot in slots if slot.holder is not None and not isinstance(slot.holder, tuple)
        ]
        in_tables = [slot for slot in self.slots if isinstance(slot.holder, dict)]
        self._tables, self._keys = [slot.holder for slot in in_tables], [slot.key for slot in in_tables]
        self._values = [slot.value for slot in in_tables]
        self._others = [slot for slot in self.slots if not isinstance(slot.holder, dict)]

    def all_same(self) -> bool:
        return all(map(is_, map(dict.get, self._tables, self._keys), self._values)) and all(
            slot.read() is slot.value for slot in self._others
        )


class ModelConstants:
    """The model's submodules, and whatever else but tensors the code of its call names."""

    def __init__(self, roots: list[Slot]) -> None:
        found = list(reachable(roots))
        firsts = [slot for slot, is_new in found if is_new]
        self._modules = [slot for slot, _ in found if issubclass(type(slot.value), torch.nn.Module)]
        self._named = [attribute for slot in firsts for attribute in _attribute_slots(slot)]
        self._named += [slot for slot, _ in found if isinstance(slot.holder, CellType)]
        self._contents = {
            id(slot): _Contents(slot.name, slot.value)
            for slot in self._named
            if type(slot.value) in (list, dict) and len(slot.value) <= MOST_ITEMS
        }
        self._sized = [
            _Contents(slot.name or "the model", slot.value._modules)
            for slot in firsts
            if issubclass(type(slot.value), torch.nn.Sequential | torch.nn.ModuleList | torch.nn.ModuleDict)
        ]
        self._code_run: set[CodeType] = set()

    @contextlib.contextmanager
    def noting_code(self) -> Iterator[None]:
        """Around one call. A profiler that is running is left in charge, and then every name counts."""
        if self._code_run or sys.getprofile() is not None:
            yield
            return

        def note(frame: FrameType, event: str, argument: Any) -> None:
            self._code_run.add(frame.f_code)

        sys.setprofile(note)
        try:
            yield
        finally:
            sys.setprofile(None)

    def start_watching(self) -> None:
        """What the model's own calls have changed, such as a counter, made no difference to the check."""
        names = {"training"} | {
            name
            for code in self._code_run
            if owner_of(code.co_filename) != "graphstep"
            for name in (*code.co_names, *code.co_freevars, *code.co_consts)
            if isinstance(name, str)
        }
        named = [slot for slot in self._named if not self._code_run or _is_named(slot, names)]
        contents = [self._contents[id(slot)] for slot in named if id(slot) in self._contents]
        contents = [known for known in contents if len(known.container) == known.size]
        slots = self._modules + named + [item for known in contents for item in known.items]
        self._sized += contents
        self._watch = SlotWatch(
            [slot for slot in slots if slot.read() is slot.value and not _is_tensors(slot.value)]
        )
        self._named, self._contents = [], {}

    def require_same(self) -> None:
        for known in self._sized:
            if len(known.container) != known.size:
                raise MismatchError(
                    f"{known.name} has grown or shrunk since prepare(); prepare the model again"
                )
        if self._watch.all_same():
            return
        for slot in self._watch.slots:
            if (now := slot.read()) is not slot.value:
                _require_equal(slot, now)
                slot.value = now
        self._watch = SlotWatch(self._watch.slots)


def _is_tensors(value: Any) -> bool:
    """Weights may be given other memory, as an LSTM does to its list of them."""
    items = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
    )
    return any(isinstance(item, torch.Tensor | weakref.ref) for item in items)


def _is_named(slot: Slot, names: set[str]) -> bool:
    return (slot.name if isinstance(slot.holder, CellType) else slot.key) in names


def _require_equal(slot: Slot, now: Any) -> None:
    if slot.key == "training":
        name = slot.name.removesuffix("training").rstrip(".") or "the model"
        modes = ("training", "eval") if now else ("eval", "training")
        raise MismatchError(
            f"{name} is in {modes[0]} mode, but was prepared in {modes[1]} mode; "
            "switch it back, or call the model itself"
        )
    # What is inside an object is watched in that object, so an equal one will not do.
    if own_attributes(slot.value) or isinstance(slot.value, list | dict):
        raise MismatchError(f"{slot.name} has been replaced since the model was prepared; prepare it again")
    if not same_constant(slot.value, now):
        raise MismatchError(
            f"{slot.name} is {reprlib.repr(now)}, but was {reprlib.repr(slot.value)} when the model was "
            "prepared; prepare it again, or keep the value in a tensor"
        )
