"""Reading a value again before a replay, holding the program's objects weakly where possible."""

import weakref
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import torch

from graphstep import _native
from graphstep._guards.reads import ABSENT, Read
from graphstep._run.capture_reads import CaptureReads, attribute_or_default, local_value, without_tensors
from graphstep._slots import PLAIN_TYPES

_LONGEST_PATH = 8
# A name that is given another of these has merely been used again.
_FIXED_OBJECTS = (torch.nn.Module, torch.Tensor, type, ModuleType, FunctionType, CellType)

_variables: dict[object, int] = {}


class Getter(NamedTuple):
    """`function(*arguments)` gives the value. It cannot change unless `table` does, if there is one."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    table: Any = None

    def read(self) -> Any:
        return Read("", self.function, self.arguments).again()


def _attribute_of_referent(owner: "weakref.ref[Any]", name: str) -> Any:
    return attribute_or_default(owner(), name)


def _of_same_object(read: Read, reads: CaptureReads) -> Getter:
    function, arguments = read.function, read.arguments
    table: Any = read.table
    if function is dict.get and (owner := reads.owners.get(id(table))):
        return Getter(_native.weak_attribute, (owner, arguments[1], ABSENT))
    if function is attribute_or_default and type(arguments[0]).__weakrefoffset__:
        return Getter(_attribute_of_referent, (weakref.ref(arguments[0]), arguments[1]))
    if function is dict.__len__ and type(table).__weakrefoffset__ and type(table).__len__ is function:
        return Getter(len, (weakref.proxy(table),))
    return Getter(function, arguments, table)


def _path_to(read: Read, reads: CaptureReads) -> list[Read]:
    """The reads that led to the value, such as `settings`, its `__dict__` and `scale`."""
    path = [read]
    while len(path) < _LONGEST_PATH and path[0].arguments:
        holder = path[0].arguments[0]
        origin = reads.origins.get(id(holder))
        if origin is None or issubclass(type(holder), _FIXED_OBJECTS) or origin.name in ("self", "cls"):
            break
        # A module keeps its tables of hooks for good.
        if origin.name.endswith("_hooks"):
            break
        path.insert(0, origin)
    return path[1:] if path[0].function is object.__getattribute__ and len(path) > 1 else path


class _PathFollower:
    """Reads the value from whichever object has taken the place of the one that the capture read it from."""

    __slots__ = ("_fallback", "_root", "_steps")

    def __init__(self, path: list[Read], reads: CaptureReads) -> None:
        self._root: Getter | None = _of_same_object(path[0], reads)
        self._steps = [(type(read.arguments[0]), read.function, read.arguments[1:]) for read in path[1:]]
        # An object outlasts the function whose variable it was.
        is_local = path[0].function is local_value
        self._fallback = (
            _of_same_object(path[-1], reads)
            if is_local
            else Getter(lambda value: value, (without_tensors(path[-1].again()),))
        )

    def __call__(self) -> Any:
        value = self._root.function(*self._root.arguments) if self._root else ABSENT
        for kind, function, arguments in self._steps:
            if type(value) is not kind:
                # The program has cleared a context, or has used the name for something else.
                self._root = self._root if value is ABSENT else None
                return self._fallback.function(*self._fallback.arguments)
            value = function(value, *arguments)
        return value


def getter_of(read: Read, reads: CaptureReads) -> Getter:
    path = _path_to(read, reads)
    return Getter(_PathFollower(path, reads), ()) if len(path) > 1 else _of_same_object(read, reads)


def _place_of(read: Read) -> tuple[int, str]:
    key = read.arguments[1] if len(read.arguments) > 1 else read.function.__name__
    return (
        (id(read.arguments[0]), str(key) if type(key) in PLAIN_TYPES else read.name)
        if read.arguments
        else (0, read.name)
    )


def variable_id(read: Read, reads: CaptureReads) -> int:
    """The same for each capture that reads this place, or comes to its value by this path."""
    places = [_place_of(read), (_place_of(_path_to(read, reads)[0]), read.name)]
    number = next((_variables[place] for place in places if place in _variables), len(_variables))
    _variables.update(dict.fromkeys(places, number))
    return number
