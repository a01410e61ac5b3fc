"""Coming back to slots that a search has found, without searching again."""

import weakref
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import torch

from graphstep._run.variables import Locals, place_of
from graphstep._slots import MODULE_TABLES, Slot, children, own_attributes

Note = TypeVar("Note")

_SEQUENCES = (list, tuple, deque)
# The key of whichever item a container got last.
_LAST = object()
# How a slot is reached from its parent, unless that is through one of the MODULE_TABLES.
_ITEM, _ATTRIBUTE, _BY_NAME = "item", "attribute", "by name"


class _Weak(weakref.ref[Any]):
    """Compared by identity, since a key may be a tensor."""

    __eq__, __hash__ = object.__eq__, object.__hash__


def _weakly(value: Any) -> Any:
    try:
        return _Weak(value)
    except TypeError:
        return value


def _strongly(value: Any) -> Any:
    return value() if type(value) is _Weak else value


def _keys(container: Any) -> Any:
    """Not through the container's own methods, which could run the program's code."""
    if isinstance(container, dict):
        return dict.keys(container)
    return range(len(container) if isinstance(container, _SEQUENCES) else 0)


def _is_same(key: Any, other: Any) -> bool:
    return key is other or (type(key) is int and key == other)


def _step_to(slot: Slot, parent: Slot, follows_last: bool) -> tuple[str, Any]:
    if slot.holder is parent.value:
        is_last = follows_last and _is_same(next(reversed(_keys(slot.holder)), None), slot.key)
        return _ITEM, _LAST if is_last and not isinstance(slot.holder, tuple) else _weakly(slot.key)
    attributes = own_attributes(parent.value)
    if slot.holder is attributes:
        return _ATTRIBUTE, slot.key
    table = next((name for name in MODULE_TABLES if attributes.get(name, ()) is slot.holder), None)
    return (table, slot.key) if table else (_BY_NAME, (slot.name, type(slot.value)))


def _take_step(parent: Slot, how: str, key: Any, name: str) -> Slot | None:
    if how is _BY_NAME:
        found = next((slot for slot in children(parent, {}) if (slot.name, type(slot.value)) == key), None)
        if found:
            found.parent = parent
        return found
    holder: Any = parent.value if how is _ITEM else own_attributes(parent.value)
    holder = holder if how is _ITEM or how is _ATTRIBUTE else holder.get(how)
    keys = _keys(holder)
    key = next(reversed(keys), _LAST) if key is _LAST else _strongly(key)
    if key not in keys:
        return None
    value = dict.__getitem__(holder, key) if isinstance(holder, dict) else holder[key]
    return Slot(name, value, holder, key, parent=parent)


@dataclass(slots=True)
class _Node(Generic[Note]):
    name: str
    note: Note | None = None
    steps: "dict[tuple[str, Any], _Node[Note]]" = field(default_factory=dict)


class Paths(Generic[Note]):
    """The ways from variables to some slots, each with a note. It keeps none of their values alive."""

    def __init__(self) -> None:
        self._roots: dict[tuple[Any, Any], _Node[Note]] = {}
        # An object such as `self` outlasts the function whose variable it was.
        self._objects: dict[tuple[Any, Any], weakref.ref[Any]] = {}

    def __bool__(self) -> bool:
        return bool(self._roots)

    def add(self, slot: Slot, note: Note, follows_last: bool = False) -> None:
        """With `follows_last`, the last item of a list or dict stands for whichever is its last later on."""
        root, *way = reversed(list(slot.lineage()))
        node = self._roots.setdefault(place_of(root), _Node(root.name))
        if not isinstance(root.value, torch.Tensor) and type(weak := _weakly(root.value)) is _Weak:
            self._objects[place_of(root)] = weak
        for parent, child in zip([root, *way], way, strict=False):
            node = node.steps.setdefault(_step_to(child, parent, follows_last), _Node(child.name))
        node.note = note

    def follow(self, tables: dict[Any, Any]) -> Iterator[tuple[Slot, Note]]:
        """Each slot that can still be reached, as it is now. `tables` are from `running_tables`."""
        for (holder, key), node in self._roots.items():
            table = tables.get(holder, {})
            values = table.values if isinstance(table, Locals) else table
            if key in values:
                yield from self._below(Slot(node.name, values[key], table, key), node)
            elif (weak := self._objects.get((holder, key))) and (value := weak()) is not None:
                yield from self._below(Slot(node.name, value), node)

    def _below(self, slot: Slot, node: _Node[Note]) -> Iterator[tuple[Slot, Note]]:
        if node.note is not None:
            yield slot, node.note
        for (how, key), inner in node.steps.items():
            if child := _take_step(slot, how, key, inner.name):
                yield from self._below(child, inner)
