"""Finding the modules and tensors that a callable can reach, and their names."""

import functools
import logging
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import torch

from graphstep._frames import is_own_code

# A callable may hold a whole data set, which is of no interest here.
MOST_OBJECTS = 200_000
MOST_ITEMS = 10_000

PLAIN_TYPES = {type(None), bool, int, float, complex, str, bytes, torch.dtype, torch.device, torch.Size}
MODULE_TABLES = ("_parameters", "_buffers", "_modules")


class Members:
    """What an object of the user's own classes keeps in `__slots__`. It runs none of their code."""

    def __init__(self, owner: object) -> None:
        self.owner = owner
        self._descriptors = {
            name: member
            for base in type(owner).__mro__
            if "__slots__" in vars(base) and _is_own_class(base)
            for name, member in vars(base).items()
            if type(member) is MemberDescriptorType
        }

    def names(self) -> list[str]:
        return list(self._descriptors)

    def __getitem__(self, name: str) -> Any:
        """None for one that is not set."""
        try:
            return self._descriptors[name].__get__(self.owner)
        except AttributeError:
            return None

    def __setitem__(self, name: str, value: Any) -> None:
        self._descriptors[name].__set__(self.owner, value)


@dataclass(slots=True)
class Slot:
    """A place that holds a value: an attribute, a variable, or an item of a container."""

    name: str
    value: Any
    # A dict, `Members`, a sequence or a closure's cell, and the key within it. A root has neither.
    holder: Any = None
    key: Any = None
    # For an item, the attribute or variable that its container sits in.
    variable: "Slot | None" = None
    # The slot through which it was reached.
    parent: "Slot | None" = None

    def read(self) -> Any:
        try:
            if isinstance(self.holder, CellType):
                return self.holder.cell_contents
            return self.value if self.holder is None else self.holder[self.key]
        except (LookupError, ValueError):
            return None

    def lineage(self) -> Iterator["Slot"]:
        """Itself, then each slot on the way back to its root."""
        slot: Slot | None = self
        while slot is not None:
            yield slot
            slot = slot.parent

    def put_back(self) -> None:
        if isinstance(self.holder, CellType):
            self.holder.cell_contents = self.value
        elif isinstance(self.holder, dict | Members) or (
            isinstance(self.holder, list) and self.key < len(self.holder)
        ):
            self.holder[self.key] = self.value


def _attributes(prefix: str, table: Any, keys: Iterable[str] | None = None) -> Iterator[Slot]:
    for key in table if keys is None else keys:
        if type(table[key]) not in PLAIN_TYPES:
            yield Slot(f"{prefix}.{key}" if prefix else str(key), table[key], table, key)


def names_used(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_used(constant)


def _variables(function: FunctionType) -> Iterator[Slot]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        slot = Slot(name, None, cell)
        slot.value = slot.read()
        yield slot
    if is_own_code(function.__code__.co_filename):
        used = dict.fromkeys(name for name in names_used(function.__code__) if name in function.__globals__)
        yield from _attributes("", function.__globals__, used)
        defaults = function.__defaults__ or ()
        names = function.__code__.co_varnames[function.__code__.co_argcount - len(defaults) :]
        yield from (Slot(name, value) for name, value in zip(names, defaults, strict=False))
        yield from _attributes("", function.__kwdefaults__ or {})


def _is_own_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__dict__", {}).get("__file__")
    return isinstance(file, str) and is_own_code(file)


def _items(slot: Slot, names: dict[int, str]) -> Iterator[Slot]:
    container = slot.value
    for key, item in container.items() if isinstance(container, dict) else enumerate(container):
        if type(item) not in PLAIN_TYPES:
            # An optimizer keys its state by parameter.
            label = repr(key) if type(key) in PLAIN_TYPES else names.get(id(key), type(key).__name__)
            yield Slot(f"{slot.name}[{label}]", item, container, key, slot.variable or slot)


def children(slot: Slot, names: dict[int, str]) -> Iterator[Slot]:
    value, kind = slot.value, type(slot.value)
    # A Triton kernel holds its module's globals.
    if issubclass(kind, torch.Tensor | ModuleType | logging.Logger) or str(kind.__module__).startswith(
        "triton."
    ):
        return
    if issubclass(kind, dict | list | tuple | deque):
        if len(value) <= MOST_ITEMS:
            yield from _items(slot, names)
    elif kind is FunctionType:
        yield from _variables(value)
    elif kind is MethodType:
        yield from (Slot(slot.name or "self", value.__self__), Slot("", value.__func__))
    elif issubclass(kind, functools.partial):
        yield from (Slot(slot.name, value.func), Slot("args", value.args), *_attributes("", value.keywords))
    elif issubclass(kind, type):
        if _is_own_class(value):
            yield from _attributes(value.__name__, vars(value))
            yield from (Slot("", base) for base in value.__bases__)
    else:
        table = own_attributes(value)
        if issubclass(kind, torch.nn.Module):
            for name in MODULE_TABLES:
                yield from _attributes(
                    slot.name, dict(table[name].items()) if _is_scripted(value) else table[name]
                )
        yield from _attributes(slot.name, table, [key for key in table if key not in MODULE_TABLES])
        if any("__slots__" in vars(base) for base in kind.__mro__):
            members = Members(value)
            yield from _attributes(slot.name, members, members.names())
        yield Slot("", kind)


def _is_scripted(module: torch.nn.Module) -> bool:
    return not isinstance(vars(module)["_parameters"], dict)


def is_array(value: Any) -> bool:
    return "numpy" in sys.modules and issubclass(type(value), sys.modules["numpy"].ndarray)


def own_attributes(value: Any) -> dict[str, Any]:
    try:
        # Not getattr, which could run the object's code.
        table = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return table if isinstance(table, dict) else {}


def _lists_parameters(slot: Slot, holder: Slot) -> bool:
    """Those wait, so that parameters get the names that their modules give them."""
    # This runs for every slot, and `__mro__` is faster than `issubclass` for this class.
    in_wrapper = torch.nn.parallel.DistributedDataParallel in type(holder.value).__mro__
    return issubclass(type(slot.value), torch.optim.Optimizer) or (in_wrapper and slot.key != "module")


def _is_library_internal(slot: Slot, holder: Slot) -> bool:
    """Such as a trainer's `_data_connector`, through which its model's tensors can be reached too.

    So is the object behind a method that another object holds, which would get the method's name.
    """
    kind = type(holder.value)
    if kind is MethodType:
        return holder.parent is not None and type(holder.parent.value) is not FunctionType
    is_private = isinstance(slot.key, str) and slot.key.startswith("_") and slot.holder is not holder.value
    return (
        is_private and not issubclass(kind, torch.nn.Module | type | FunctionType) and not _is_own_class(kind)
    )


def reachable(roots: Iterable[Slot], through_modules: bool = True) -> Iterator[tuple[Slot, bool]]:
    """Root by root, nearest first: each slot, and whether it is the first that holds its value.

    What lies inside a library's object comes after all roots, since the user knows it by no such name.
    """
    names: dict[int, str] = {}
    visited: list[Any] = []
    starts = deque(roots)
    while starts:
        queue, later = deque([starts.popleft()]), deque[Slot]()
        while (queue or later) and len(visited) < MOST_OBJECTS:
            slot = (queue or later).popleft()
            is_new = id(slot.value) not in names
            yield slot, is_new
            if not is_new:
                continue
            names[id(slot.value)] = slot.name
            visited.append(slot.value)
            if through_modules or not issubclass(type(slot.value), torch.nn.Module):
                for child in children(slot, names):
                    child.parent = slot
                    waits = (
                        starts
                        if _is_library_internal(child, slot)
                        else later
                        if _lists_parameters(child, slot)
                        else queue
                    )
                    waits.append(child)


def walk(roots: Iterable[Slot], through_modules: bool = True) -> list[Slot]:
    """The slots that hold a tensor, and the first that holds each module and optimizer."""
    return [
        slot
        for slot, is_new in reachable(roots, through_modules)
        if issubclass(type(slot.value), torch.Tensor)
        or (is_new and issubclass(type(slot.value), torch.nn.Module | torch.optim.Optimizer))
    ]


def roots_of(function: Any, more: Sequence[Slot] = ()) -> list[Slot]:
    """Names are relative to the model if there is exactly one, and else start at a variable."""
    roots = [Slot("", function), *more]
    modules = [
        slot.value for slot in walk(roots, through_modules=False) if isinstance(slot.value, torch.nn.Module)
    ]
    inner = {id(child) for module in modules for child in module.modules() if child is not module}
    models = [
        module
        for module in modules
        if id(module) not in inner and next(module.parameters(), None) is not None
    ]
    if len(models) == 1 and not isinstance(models[0], torch.nn.ModuleList | torch.nn.ModuleDict):
        return [Slot("", models[0]), *roots]
    return roots
