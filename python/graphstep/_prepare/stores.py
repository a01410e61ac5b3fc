"""Tensors that a call leaves in the model rather than returning them, such as an auxiliary loss."""

from types import CellType
from typing import Any, NamedTuple

from graphstep._slots import Slot, reachable, walk
from graphstep._state import tensor_slots


class Store(NamedTuple):
    holder: Any
    key: Any
    appends: bool

    def put(self, value: Any) -> None:
        if self.appends:
            self.holder.append(value)
        else:
            Slot("", value, self.holder, self.key).put_back()


class Contents:
    """What the model holds before a call. Keeping the objects keeps their ids from being reused."""

    def __init__(self, roots: list[Slot]) -> None:
        self._roots = roots
        self._objects = {id(slot.value): slot.value for slot, _ in reachable(roots)}
        self._lengths = {key: len(value) for key, value in self._objects.items() if isinstance(value, list)}

    def stored_since(self) -> list[tuple[Store, Slot]]:
        return [
            (Store(slot.holder, slot.key, self._is_appended(slot)), slot)
            for slot, _ in reachable(self._roots)
            if id(slot.value) not in self._objects
            and slot.parent is not None
            and id(slot.parent.value) in self._objects
            and isinstance(slot.holder, dict | list | CellType)
            and not callable(slot.value)
            and tensor_slots(walk([Slot("", slot.value)], through_modules=False))
        ]

    def _is_appended(self, slot: Slot) -> bool:
        return isinstance(slot.holder, list) and slot.key >= self._lengths[id(slot.holder)]
