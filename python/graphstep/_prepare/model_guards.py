"""The guards of a prepared model, less the changes to its tensors that `Weights` follows."""

import weakref
from typing import Any

import torch

from graphstep import _native
from graphstep._guards.guards import Guards
from graphstep._guards.reads import ABSENT, Read, is_tensor
from graphstep._prepare.errors import MismatchError
from graphstep._prepare.program import CallersProgram
from graphstep._slots import own_attributes, walk
from graphstep._state import is_addressable


def _alike_but_for_tensors(then: Any, now: Any) -> bool:
    if type(then) is weakref.ref and type(now) is weakref.ref:
        return all(target is None or is_tensor(target) for target in (then(), now()))
    if is_tensor(then) and is_tensor(now):
        return bool((then.shape, then.dtype, then.device) == (now.shape, now.dtype, now.device))
    if type(then) is type(now) and type(then) in (tuple, list) and then is not now:
        # A list of other things has guards of its own, which a new list would escape.
        is_of_tensors = all(item is None or is_tensor(item) or type(item) is weakref.ref for item in then)
        is_alike = len(then) == len(now) and all(map(_alike_but_for_tensors, then, now))
        return is_alike and (type(then) is tuple or is_of_tensors)
    return _native.same_value(then, now) or (type(then) in (torch.device, torch.dtype) and then == now)


class ModelGuards:
    def __init__(self, program: CallersProgram) -> None:
        slots = walk(program.roots)
        self._followed = {id(step.holder): step.holder for slot in slots for step in slot.lineage()}
        stored = {(id(store.holder), store.key) for store in program.stores}
        reads = [read for read in program.reads or () if _place_of(read) not in stored]
        for slot in reversed(slots):
            if isinstance(slot.value, torch.nn.Module) and "training" in (
                table := own_attributes(slot.value)
            ):
                name = f"{slot.name}.training".lstrip(".")
                reads.insert(0, Read(name, dict.get, (table, "training", ABSENT), table=table))
        for read in [read for read in reads if not self._is_followed(read)]:
            value = read.again()
            for tensor in value if type(value) is tuple else (value,):
                if is_tensor(tensor) and is_addressable(tensor):
                    reads.append(Read(f"the address of {read.name}", torch.Tensor.data_ptr, (tensor,)))
        self.guards = Guards(reads, self._is_harmless)

    def _is_followed(self, read: Read) -> bool:
        return bool(read.arguments) and id(read.arguments[0]) in self._followed

    def _is_harmless(self, read: Read, now: Any) -> bool:
        if type(now) in (torch.device, torch.Size):
            return bool(type(read.value) is type(now) and read.value == now)
        return self._is_followed(read) and _alike_but_for_tensors(read.value, now)

    def require_same(self) -> None:
        if change := self.guards.failure():
            raise MismatchError(f"{change}; undo that, or prepare the model again")


def _place_of(read: Read) -> tuple[int, Any] | None:
    return (id(read.arguments[0]), read.arguments[1]) if read.function is dict.get else None
