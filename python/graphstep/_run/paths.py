"""Coming back to slots that a search has found, without searching again."""

import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import torch

from graphstep._run.variables import Locals, place_of
from graphstep._slots import MODULE_TABLES, Slot, children, own_attributes

Note = TypeVar("Note")
Lookup = tuple[Callable[[Any, Any], Any], Any]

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


def _lookups(slot: Slot, parent: Slot, how: str, key: Any) -> list[Lookup]:
    """The step as quick calls, which raise if it can no longer be taken in the same way."""
    name = parent.name
    if how is _BY_NAME or key is _LAST:
        return [(lambda value, _: _take_step(Slot(name, value), how, key, "").value, None)]  # type: ignore[union-attr]
    if type(key) is _Weak:
        return [(lambda table, weak: dict.__getitem__(table, weak()), key)]
    if how is _ITEM:
        return [
            (next(kind for kind in (dict, *_SEQUENCES) if isinstance(slot.holder, kind)).__getitem__, key)
        ]
    names = [key] if how is _ATTRIBUTE else [how, key]
    return [(object.__getattribute__, "__dict__"), *((dict.__getitem__, name) for name in names)]


@dataclass(slots=True)
class _Node(Generic[Note]):
    name: str
    lookups: list[Lookup] = field(default_factory=list)
    note: Note | None = None
    steps: "dict[tuple[str, Any], _Node[Note]]" = field(default_factory=dict)


def _values_below(value: Any, node: _Node[Any], found: list[Any]) -> list[Any]:
    if node.note is not None:
        found.append(value)
    for inner in node.steps.values():
        child = value
        for look_up, key in inner.lookups:
            child = look_up(child, key)
        if inner.steps:
            _values_below(child, inner, found)
        else:
            found.append(child)
    return found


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
            step = _step_to(child, parent, follows_last)
            if step not in node.steps:
                node.steps[step] = _Node(child.name, _lookups(child, parent, *step))
            node = node.steps[step]
        node.note = note

    def follow(self, tables: dict[Any, Any]) -> Iterator[tuple[Slot, Note]]:
        """Each slot that can still be reached, as it is now. `tables` are from `running_tables`."""
        for root, node in self._reachable_roots(tables):
            yield from self._below(root, node)

    def values(self, tables: dict[Any, Any]) -> list[Any]:
        """Those of the slots that `follow` gives, in a fraction of its time."""
        found: list[Any] = []
        for root, node in self._reachable_roots(tables):
            try:
                found += _values_below(root.value, node, [])
            except (LookupError, TypeError, AttributeError):
                found += [slot.value for slot, _ in self._below(root, node)]
        return found

    def _reachable_roots(self, tables: dict[Any, Any]) -> Iterator[tuple[Slot, _Node[Note]]]:
        for (holder, key), node in self._roots.items():
            table = tables.get(holder, {})
            values = table.values if isinstance(table, Locals) else table
            if key in values:
                yield Slot(node.name, values[key], table, key), node
            elif (weak := self._objects.get((holder, key))) and (value := weak()) is not None:
                yield Slot(node.name, value), node

    def _below(self, slot: Slot, node: _Node[Note]) -> Iterator[tuple[Slot, Note]]:
        if node.note is not None:
            yield slot, node.note
        for (how, key), inner in node.steps.items():
            if child := _take_step(slot, how, key, inner.name):
                yield from self._below(child, inner)
