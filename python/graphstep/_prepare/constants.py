"""Noticing when something of the model's that is baked into the capture has changed."""

import contextlib
import reprlib
import sys
from collections.abc import Iterator
from operator import is_
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import torch

from graphstep._frames import is_own_code
from graphstep._prepare.errors import MismatchError
from graphstep._prepare.forms import same_constant
from graphstep._slots import PLAIN_TYPES, Slot, names_used, own_attributes, reachable


def _plain_slots(slot: Slot) -> Iterator[Slot]:
    value = slot.value
    if isinstance(value, FunctionType) and is_own_code(value.__code__.co_filename):
        table, prefix = value.__globals__, ""
        keys = [name for name in names_used(value.__code__) if name in table]
    elif not issubclass(type(value), torch.Tensor | ModuleType | type):
        table, prefix = own_attributes(value), f"{slot.name}." if slot.name else ""
        keys = list(table)
    else:
        return
    yield from (
        Slot(f"{prefix}{key}", table[key], table, key) for key in keys if type(table[key]) in PLAIN_TYPES
    )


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
    """The model's submodules, and the numbers, flags and strings that the code of its call names."""

    def __init__(self, roots: list[Slot]) -> None:
        found = list(reachable(roots))
        self._modules = [slot for slot, _ in found if issubclass(type(slot.value), torch.nn.Module)]
        self._in_closures = [slot for slot, _ in found if type(slot.value) in PLAIN_TYPES]
        self._named = [plain for slot, is_new in found if is_new for plain in _plain_slots(slot)]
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
        names = {name for code in self._code_run for name in code.co_names}
        named = [slot for slot in self._named if slot.key in names or not names]
        slots = self._modules + self._in_closures + named
        self._watch = SlotWatch([slot for slot in slots if slot.read() is slot.value])

    def require_same(self) -> None:
        if self._watch.all_same():
            return
        for slot in self._watch.slots:
            now = slot.read()
            if isinstance(slot.value, torch.nn.Module) and now is not slot.value:
                raise MismatchError(
                    f"{slot.name} has been replaced since the model was prepared; prepare it again"
                )
            if slot.key == "training" and now is not slot.value:
                name = slot.name.removesuffix("training").rstrip(".") or "the model"
                modes = ("training", "eval") if now else ("eval", "training")
                raise MismatchError(
                    f"{name} is in {modes[0]} mode, but was prepared in {modes[1]} mode; "
                    "switch it back, or call the model itself"
                )
            if not same_constant(slot.value, now):
                raise MismatchError(
                    f"{slot.name} is {reprlib.repr(now)}, but was {reprlib.repr(slot.value)} when the "
                    "model was prepared; prepare it again, or keep the value in a tensor"
                )
            slot.value = now
        self._watch = SlotWatch(self._watch.slots)
