"""The values that a call reads from objects which were there before it."""

import contextlib
import functools
import gc
import inspect
import math
import reprlib
import sys
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from types import CellType, FunctionType, GetSetDescriptorType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import torch

from graphstep import _compat, _native
from graphstep._compat import compiler
from graphstep._frames import owner_of
from graphstep._slots import MODULE_TABLES, PLAIN_TYPES, is_array, own_attributes
from graphstep._state import version_of

CONTAINERS = (dict, list, set, deque, bytearray)
MOST_COMPARED_ELEMENTS = 64
# How many objects of C code, one inside the other, are looked into.
_DEEPEST_WRAPPER = 3
_HOLD_NOTHING = {*PLAIN_TYPES, torch.Tensor, torch.nn.Parameter}
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
# `Module.compile` and a partly prepared model set it, and neither changes what the module computes.
_IGNORED_ATTRIBUTE = _compat.COMPILED_MODULE_CALL


class _Absent:
    def __repr__(self) -> str:
        return "not set"


ABSENT = _Absent()


@dataclass(slots=True)
class Read:
    """`function(*arguments)` gives the value again, and runs none of the user's code."""

    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    value: Any = None
    # The dict that must change for the value to, if there is one.
    table: dict[Any, Any] | None = None
    is_by_user: bool = False

    def again(self) -> Any:
        try:
            return self.function(*self.arguments)
        except Exception:
            return ABSENT


def is_tensor(value: Any) -> bool:
    return issubclass(type(value), torch.Tensor)


def contents_of(container: Any) -> Any:
    kind = type(container)
    if is_array(container):
        return container.shape, container.dtype.str, container.tobytes()
    if issubclass(kind, dict):
        return tuple((OrderedDict if issubclass(kind, OrderedDict) else dict).items(container))
    if issubclass(kind, set):
        return frozenset(container)
    return tuple(next(base for base in CONTAINERS if issubclass(kind, base)).__iter__(container))


def _element_of(array: Any, index: Any) -> Any:
    return contents_of(sys.modules["numpy"].asarray(array[index]))


def _values_of(tensor: torch.Tensor) -> Any:
    return (
        tuple(tensor.flatten().tolist())
        if tensor.numel() <= MOST_COMPARED_ELEMENTS
        else _compat.version(tensor)
    )


def _cell_contents(cell: CellType) -> Any:
    return cell.cell_contents


def class_value(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), ABSENT)


def _runs_python(descriptor: Any) -> bool:
    return type(descriptor.fget if type(descriptor) is property else descriptor) is FunctionType


class Reads:
    """Each method takes note of a read, and returns the sources of the value: a bit for each `Read`.

    Objects that the call has made itself are left alone, since holding them would keep them alive.
    """

    def __init__(self) -> None:
        self.all: list[Read] = []
        # The versions of host tensors, by the bit of their values.
        self.versions: dict[int, tuple[torch.Tensor, int]] = {}
        # The lengths of containers that the call adds to, but does not look at.
        self.only_written = 0
        # The lengths of containers that the call empties.
        self.emptied = 0
        # By their sources, the plain defaults that the user's `get` and `getattr` were given.
        self.defaults: dict[int, Any] = {}
        # Set by the tracer: whether the code that is running is the user's.
        self.by_user = False
        # How often the call has changed a class, or an object that was there before it.
        self.changes = 0
        self._bits: dict[tuple[int, Any], int] = {}
        self._stored: dict[tuple[int, Any], int] = {}
        # The sources of an attribute, which hold until `changes` is no longer as it was then.
        self._attributes: dict[tuple[int, str], tuple[int, int]] = {}
        self._class_bits: dict[tuple[type, str], int] = {}
        self._existing: dict[int, tuple[Any, str]] = {}
        self._attribute_tables: set[int] = set()

    def existed(self, value: Any) -> bool:
        return id(value) in self._existing

    def name_of(self, value: Any) -> str:
        return self._existing[id(value)][1]

    def add_existing(self, value: Any, name: str, depth: int = 0) -> None:
        kind = type(value)
        if kind in PLAIN_TYPES or id(value) in self._existing:
            return
        self._existing[id(value)] = value, name
        if kind is FunctionType:
            self._add_function(value)
        elif issubclass(kind, tuple | frozenset):
            for index, item in enumerate(gc.get_referents(value)[::-1]):
                self.add_existing(item, f"{name}[{index}]")
        elif kind is weakref.ref:
            self.add_existing(value(), name)
        elif issubclass(kind, torch.jit.ScriptModule):
            self._add_scripted(value, name)
        elif issubclass(kind, dict) and depth > 0:
            for item in dict.values(value):
                self.add_existing(item, name, depth + 1)
        elif kind.__module__ in ("builtins", "functools") and depth < _DEEPEST_WRAPPER:
            # Such as a bound method or a cached function, whose C code hands out what it holds.
            if not issubclass(kind, (*CONTAINERS, type, ModuleType, CellType)):
                for held in gc.get_referents(value):
                    self.add_existing(held, name, depth + 1)
            if kind is functools.partial:
                self.contents((value.args, value.keywords))

    def _add_function(self, function: FunctionType) -> None:
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            self.add_existing(cell, name)
        self.add_existing(function.__defaults__, f"a default of {function.__name__}")
        self.add_existing(function.__kwdefaults__, f"a default of {function.__name__}")

    def _add_scripted(self, module: Any, name: str) -> None:
        """TorchScript reads attributes in C++, so all of them count."""
        for attribute in module._concrete_type.get_attributes() if "_concrete_type" in vars(module) else ():
            read = Read(_joined(name, attribute), module._c.getattr, (attribute,))
            if type(read.again()) in PLAIN_TYPES:
                self._note((id(module), attribute), read)

    def _note(self, key: tuple[int, Any], read: Read) -> int:
        if key not in self._bits:
            self._bits[key] = 1 << len(self.all)
            read.value, read.is_by_user = read.again(), self.by_user
            self.all.append(read)
        return self._bits[key]

    def note_source(self, name: str) -> int:
        """For a value that is new in every call."""
        self.all.append(Read(name, object, (), is_by_user=self.by_user))
        return 1 << (len(self.all) - 1)

    def store(self, holder: Any, key: Any, sources: int) -> int:
        """What the call writes before it reads is no input of it. Returns the bit of an earlier read."""
        place = (id(holder), key)
        self._stored[place] = sources
        # A module's globals are its attributes too.
        self.changes += self.existed(holder) or place in self._bits
        return self._bits.get(place, 0)

    def store_attribute(self, owner: Any, name: str, sources: int) -> int:
        if issubclass(type(owner), type):
            self.changes += 1
            return self.store(gc.get_referents(vars(owner))[0], name, sources)
        table = own_attributes(owner) if self.existed(owner) else None
        return self.store(owner, name, sources) | (self.store(table, name, sources) if table else 0)

    def _value(self, place: tuple[int, Any], make: Callable[[], Read]) -> int:
        if place in self._stored or place in self._bits:
            return self._stored.get(place, 0) | self._bits.get(place, 0)
        bit = self._note(place, read := make())
        self.add_existing(read.value, read.name)
        return bit

    def entry(self, table: dict[Any, Any], key: Any, name: str) -> int:
        if table is sys.modules or (type(key) is str and key == _IGNORED_ATTRIBUTE):
            return 0
        return self._value((id(table), key), lambda: Read(name, dict.get, (table, key, ABSENT), table=table))

    def global_variable(self, table: dict[str, Any], name: str) -> int:
        return 0 if name.startswith(compiler.GENERATED_GLOBALS) else self.entry(table, name, name)

    def cell(self, cell: CellType, name: str) -> int:
        if not self.existed(cell):
            return self._stored.get((id(cell), None), 0)
        return self._value((id(cell), None), lambda: Read(name, _cell_contents, (cell,)))

    def call_result(self, owner: Any, function: Callable[..., Any], *arguments: Any) -> int:
        return self._value((id(owner), function), lambda: Read(self.name_of(owner), function, arguments))

    def class_attribute(self, kind: type, name: str) -> int:
        if (kind, name) not in self._class_bits:
            self._class_bits[kind, name] = 0
            for base in kind.__mro__:
                if base.__flags__ & _HEAP_TYPE and not base.__flags__ & _IMMUTABLE_TYPE:
                    table = gc.get_referents(vars(base))[0]
                    self._class_bits[kind, name] |= self.entry(table, name, f"{base.__name__}.{name}")
        return self._class_bits[kind, name]

    def function(self, function: Any) -> None:
        function = function.__func__ if type(function) is MethodType else function
        if type(function) is not FunctionType or (id(function), "__code__") in self._bits:
            return
        if owner_of(function.__code__.co_filename) == "user":
            for part in ("__code__", "__defaults__", "__kwdefaults__") if self.existed(function) else ():
                name = f"{function.__qualname__}.{part}"
                self._note((id(function), part), Read(name, getattr, (function, part)))
            self.contents(function.__kwdefaults__)

    def attribute(self, owner: Any, name: str) -> int:
        if id(owner) not in self._existing:
            is_plain_tensor = type(owner) is torch.Tensor and (id(owner), name) not in self._stored
            return (
                self.class_attribute(torch.Tensor, name) if is_plain_tensor else self._attribute(owner, name)
            )
        known = self._attributes.get((id(owner), name))
        if known is None or known[0] != self.changes:
            known = self._attributes[id(owner), name] = self.changes, self._attribute(owner, name)
        return known[1]

    def _attribute(self, owner: Any, name: str) -> int:
        kind = type(owner)
        if kind is super:
            return self.class_attribute(owner.__self_class__, name)
        if issubclass(kind, type):
            return self.class_attribute(owner, name) | self.class_attribute(kind, name)
        if not self.existed(owner):
            return self.class_attribute(kind, name) | self._stored.get((id(owner), name), 0)
        found, prefix = class_value(kind, name), self.name_of(owner)
        if is_tensor(owner) and found is not ABSENT:
            return self.class_attribute(kind, name)
        if name == "__dict__":
            self.attribute_table(owner)
            return 0
        sources = self.class_attribute(kind, name)
        if kind.__flags__ & _HEAP_TYPE:
            self._note((id(owner), type), Read(f"the class of {prefix or 'the model'}", type, (owner,)))
        table = own_attributes(owner) if kind.__dictoffset__ else {}
        if kind.__dictoffset__ and not inspect.isdatadescriptor(found):
            sources |= self.entry(self.attribute_table(owner), name, _joined(prefix, name))
            if name in table:
                self._name_table(table[name], name, prefix)
                return sources
        return sources | self._attribute_in_c(owner, name, found)

    def _attribute_in_c(self, owner: Any, name: str, found: Any) -> int:
        """A slot, a thread's own value, or an item of a dict that stands in for attributes."""
        kind = type(owner)
        if found is ABSENT:
            fallback = class_value(kind, "__getattr__")
            is_in_c = not _runs_python(fallback) and not issubclass(kind, ModuleType)
            is_in_c &= fallback is not ABSENT or not kind.__dictoffset__
        else:
            is_in_c = type(found) in (MemberDescriptorType, GetSetDescriptorType, property)
            is_in_c &= not _runs_python(found)
        if not is_in_c or is_tensor(owner):
            return 0
        read = Read(_joined(self.name_of(owner), name), getattr, (owner, name, ABSENT))
        if found is not ABSENT:
            read.function, read.arguments = found.__get__, (owner,)
        elif _runs_python(class_value(kind, "__getattribute__")):
            return 0
        first = read.again()
        return self._value((id(owner), name), lambda: read) if _native.same_value(first, read.again()) else 0

    def attribute_table(self, owner: Any) -> dict[str, Any]:
        table, prefix = own_attributes(owner), self.name_of(owner)
        if id(table) not in self._attribute_tables and table is not owner:
            self._attribute_tables.add(id(table))
            self._existing[id(table)] = table, prefix
            if type(owner).__dictoffset__ and not issubclass(type(owner), ModuleType):
                name = f"the attributes of {prefix or 'the model'}"
                self._note((id(owner), vars), Read(name, object.__getattribute__, (owner, "__dict__")))
        return table

    def _name_table(self, value: Any, name: str, prefix: str) -> None:
        """A module's parameters, buffers and submodules are named as its attributes."""
        if name in MODULE_TABLES and issubclass(type(value), dict):
            self._attribute_tables.add(id(value))
            self._existing[id(value)] = value, prefix

    def _item_name(self, container: Any, key: Any) -> str:
        prefix = self.name_of(container)
        if id(container) in self._attribute_tables:
            return _joined(prefix, str(key))
        return f"{prefix}[{reprlib.repr(key) if type(key) in PLAIN_TYPES else '...'}]"

    def item(self, container: Any, key: Any) -> int:
        kind = type(container)
        if issubclass(kind, dict) and type(key).__hash__ is not None:
            with contextlib.suppress(TypeError):
                if not self.existed(container):
                    return self._stored.get((id(container), key), 0) if type(key) in PLAIN_TYPES else 0
                if type(key) in PLAIN_TYPES or type(key) is tuple or self.existed(key):
                    sources = self.entry(container, key, self._item_name(container, key))
                    if id(container) in self._attribute_tables:
                        self._name_table(dict.get(container, key), key, self.name_of(container))
                    return sources
        if type(key) is int and self.existed(container) and (kind is list or is_array(container)):
            get = list.__getitem__ if kind is list else _element_of
            name = self._item_name(container, key)
            return self._value((id(container), key), lambda: Read(name, get, (container, key)))
        return self.contents(container, levels=1)

    def length(self, container: Any) -> int:
        if not self.existed(container):
            return 0
        base = next((base for base in CONTAINERS if issubclass(type(container), base)), None)
        if base is None:
            return self.contents(container) if is_array(container) else 0
        name = f"the length of {self.name_of(container) or 'the model'}"
        read = Read(name, base.__len__, (container,), table=container if base is dict else None)
        bit = self._note((id(container), len), read)
        self.only_written &= ~bit
        return bit

    def contents(self, container: Any, levels: float = math.inf) -> int:
        """What it holds, and what the containers in it hold, down to so many levels."""
        if _HOLD_NOTHING.issuperset(map(type, container if type(container) is tuple else (container,))):
            return 0
        sources, seen, level = 0, set(), [container]
        while level and levels > 0:
            holders, level, levels = level, [], levels - 1
            for holder in holders:
                kind = type(holder)
                is_container = issubclass(kind, (*CONTAINERS, tuple)) or is_array(holder)
                if not is_container or holder is sys.modules or id(holder) in seen:
                    continue
                seen.add(id(holder))
                sources |= self._stored.get((id(holder), contents_of), 0)
                if self.existed(holder) and not issubclass(kind, tuple):
                    sources |= self._existing_contents(holder)
                if levels > 0 and issubclass(kind, dict | list | tuple | deque):
                    items = dict.values(holder) if issubclass(kind, dict) else gc.get_referents(holder)
                    level += [item for item in items if type(item) not in _HOLD_NOTHING]
        return sources

    def _existing_contents(self, container: Any) -> int:
        place, kind = (id(container), contents_of), type(container)
        if place not in self._bits:
            # An OrderedDict can be put in another order with no change to the dict beneath it.
            is_table = issubclass(kind, dict) and (not issubclass(kind, OrderedDict) or len(container) < 2)
            read = Read(self.name_of(container) or "the model", tuple if kind is list else contents_of, ())
            read.arguments, read.table = (container,), container if is_table else None
            self._note(place, read)
            if not is_array(container):
                for key, item in read.value if issubclass(kind, dict) else enumerate(read.value):
                    self.add_existing(item, self._item_name(container, key))
        return self._bits[place]

    def add_to(self, container: Any, sources: int) -> int:
        """Returns the bits of the reads that an addition or a removal changes."""
        place = (id(container), contents_of)
        if self.existed(container):
            self.changes += 1
            if (id(container), len) not in self._bits:
                # A later look at its length must be compared with the length before.
                bit = self.length(container)
                self.only_written |= bit
            self._stored[place] = (
                self._stored.get(place, 0) | sources | self._bits.get((id(container), len), 0)
            )
        return self._bits.get(place, 0) | self._bits.get((id(container), len), 0)

    def host_tensor(self, tensor: torch.Tensor) -> int:
        """A graph takes the values of a host tensor as constants."""
        place = (id(tensor), _values_of)
        if place not in self._bits:
            bit = self._bits[place] = self.note_source(self.name_of(tensor))
            self.versions[bit] = tensor, version_of(tensor)
            is_baked_in = _native.is_on_host(tensor) and not _native.is_pinned(tensor)
            self.all[-1].function, self.all[-1].arguments = _values_of if is_baked_in else id, (tensor,)
        return self._bits[place]


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name
