"""The values that a program's capture reads, held in a way that keeps none of its GPU memory alive."""

import enum
import inspect
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

import torch

from graphstep import _native
from graphstep._guards.places import Place
from graphstep._guards.reads import ABSENT, CONTAINERS, Read, Reads, class_value, is_tensor
from graphstep._run import log
from graphstep._run.variables import local_of
from graphstep._slots import PLAIN_TYPES, own_attributes
from graphstep._state import is_addressable

_DEEPEST_CONTAINER = 3


class HeldTensor(NamedTuple):
    allocation: int
    address: int
    form: tuple[Any, ...]


class HeldTensors(list[HeldTensor]):
    """Stands for a value with GPU tensors in it, which must be free to go when the program lets go."""

    plain_items: tuple[Any, ...] = ()


def _gpu_tensors(value: Any, depth: int = 0) -> Iterator[torch.Tensor]:
    if is_tensor(value):
        if not torch.nn.parameter.is_lazy(value) and value.is_cuda:
            yield value
    elif depth < _DEEPEST_CONTAINER and issubclass(type(value), tuple | list):
        for item in (tuple if isinstance(value, tuple) else list).__iter__(value):
            if type(item) not in PLAIN_TYPES:
                yield from _gpu_tensors(item, depth + 1)


def _has_gpu_tensor(items: Iterable[Any]) -> bool:
    return next(_gpu_tensors(tuple(items)), None) is not None


def without_tensors(value: Any) -> Any:
    tensors = list(_gpu_tensors(value))
    held = (
        HeldTensor(log.current().allocation_of(tensor), tensor.data_ptr(), (tensor.shape, tensor.dtype))
        for tensor in tensors
        if is_addressable(tensor)
    )
    if not tensors:
        return value
    found = HeldTensors(held)
    found.plain_items = _plain_items(value)
    return found


def _plain_items(value: Any, depth: int = 0) -> tuple[Any, ...]:
    """The numbers, flags and strings beside the tensors."""
    if type(value) in PLAIN_TYPES:
        return () if value is None else (value,)
    if depth >= _DEEPEST_CONTAINER or type(value) not in (tuple, list):
        return ()
    return tuple(item for part in value for item in _plain_items(part, depth + 1))


def plain_items_of_local(code: CodeType, name: str) -> Any:
    value = local_value(code, name)
    return value if value is ABSENT else _plain_items(value)


def local_value(code: CodeType, name: str) -> Any:
    """That of the innermost running call of the function."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not code:
        frame = frame.f_back
    return local_of(frame, name, ABSENT) if frame else ABSENT


def attribute_or_default(owner: Any, name: str) -> Any:
    """The object's own value, or else its class's."""
    table = own_attributes(owner)
    return table[name] if name in table else class_value(type(owner), name)


def _is_data(value: Any) -> bool:
    return type(value) in PLAIN_TYPES or issubclass(type(value), (*CONTAINERS, tuple, frozenset, enum.Enum))


def is_torch_function(value: Any) -> bool:
    """Any other function may be exchanged for one that replays the graph."""
    return (
        type(value) in (FunctionType, BuiltinFunctionType)
        and str(value.__module__).partition(".")[0] == "torch"
    )


def is_chosen_function(read: Read) -> bool:
    """Whether it is a function of PyTorch's that an object or a dict holds, as an activation may be."""
    is_in_module_or_class = read.table is None or "__name__" in read.table or "__module__" in read.table
    return read.is_by_user and not is_in_module_or_class and is_torch_function(read.value)


def is_mode(read: Read) -> bool:
    return type(read.value) is bool and read.name.endswith(".training")


class CaptureReads(Reads):
    """It keeps no GPU tensor alive, nor the autograd graph of an earlier step."""

    def __init__(self, here: Callable[[], Place | None]) -> None:
        super().__init__()
        # By the `id` of a `__dict__`, its object, if that can be held weakly.
        self.owners: dict[int, weakref.ref[Any]] = {}
        # By bit, where a module's mode or a chosen function was first read, or where a place was found empty.
        self.places: dict[int, Place | None] = {}
        # By the `id` of an object, the first read that gave it.
        self.origins: dict[int, Read] = {}
        # The reads that custom ops have made of a single GPU tensor.
        self.in_custom_ops: list[Read] = []
        self._here = here
        self._settled = 0

    def add_existing(self, value: Any, name: str, depth: int = 0) -> None:
        if not any(tensor is value or tensor.grad_fn is not None for tensor in _gpu_tensors(value)):
            super().add_existing(value, name, depth)

    def attribute_table(self, owner: Any) -> dict[str, Any]:
        table = super().attribute_table(owner)
        if id(table) not in self.owners and type(owner).__weakrefoffset__ and not inspect.ismodule(owner):
            self.owners[id(table)] = weakref.ref(owner)
        return table

    def local(self, code: CodeType, name: str, value: Any) -> int:
        self.all.append(Read(name, local_value, (code, name), value, is_by_user=True))
        self._settle()
        return 1 << (len(self.all) - 1)

    def modules(self) -> list[tuple[torch.nn.Module, str]]:
        return [entry for entry in self._existing.values() if issubclass(type(entry[0]), torch.nn.Module)]

    def was_called(self, module: torch.nn.Module) -> bool:
        return (id(module), "forward") in self._attributes

    def add_to(self, container: Any, sources: int) -> int:
        """The tensors in a history move to other places, so where they were is noted first."""
        if self.existed(container) and type(container) in (list, deque) and _has_gpu_tensor(container):
            self._existing_contents(container)
        return super().add_to(container, sources)

    def _attribute(self, owner: Any, name: str) -> int:
        """A default in the class and a value in the object are one variable."""
        kind = type(owner)
        has_default = (
            self.existed(owner) and kind.__dictoffset__ and not issubclass(kind, type | torch.Tensor)
        )
        if not (has_default and self.by_user and _is_data(class_value(kind, name))):
            return super()._attribute(owner, name)
        full_name = f"{self.name_of(owner)}.{name}"
        return self._value((id(owner), name), lambda: Read(full_name, attribute_or_default, (owner, name)))

    def _value(self, place: tuple[int, Any], make: Callable[[], Read]) -> int:
        sources = super()._value(place, make)
        self._settle()
        return sources

    def _existing_contents(self, container: Any) -> int:
        sources = super()._existing_contents(container)
        self._settle()
        return sources

    def _settle(self) -> None:
        for index in range(self._settled, len(self.all)):
            read = self.all[index]
            if self.existed(read.value):
                self.origins.setdefault(id(read.value), read)
            is_hidden_input = is_tensor(read.value) and read.is_by_user and _native.inside_custom_op()
            read.value = without_tensors(read.value)
            if is_hidden_input and type(read.value) is HeldTensors and read.value:
                self.in_custom_ops.append(read)
            if is_mode(read) or is_chosen_function(read) or (read.value is ABSENT and read.is_by_user):
                self.places[1 << index] = self._here()
        self._settled = len(self.all)
