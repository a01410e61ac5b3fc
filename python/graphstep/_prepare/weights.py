"""Keeping a prepared model on the model's tensors when they are given other memory."""

import functools
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from graphstep import _native
from graphstep._prepare.constants import SlotWatch
from graphstep._prepare.errors import MismatchError
from graphstep._slots import Slot, walk
from graphstep._state import is_addressable, tensor_slots, version_of

NO_STORAGE = -1


class _Use(NamedTuple):
    """How the capture found one of the model's tensors."""

    storage: int
    form: tuple[Any, ...]
    offset: int
    # In bytes from the tensor's first element. The capture may have other views of its storage.
    reach: int
    requires_grad: bool


def _form(tensor: torch.Tensor) -> tuple[Any, ...]:
    if not is_addressable(tensor):
        return (id(tensor),)
    return tensor.dtype, tuple(tensor.shape), tensor.stride(), tensor.device.type


def _reach(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().nbytes() - int(tensor.storage_offset()) * tensor.element_size()


@functools.cache
def _optimizer_steps() -> list[int]:
    """Holds the number of steps that any optimizer has taken since the first call."""
    steps = [0]

    def count(*arguments: Any) -> None:
        steps[0] += 1

    register_optimizer_step_post_hook(count)
    return steps


class Weights:
    """The parameters, buffers and other tensors that a prepared model uses."""

    def __init__(
        self, roots: list[Slot], native: _native.PreparedModel, training: bool, folded: bool
    ) -> None:
        self._roots, self._native, self._training = roots, native, training
        self._facts: list[Callable[[torch.Tensor], Any]] = [torch.Tensor.data_ptr, torch.Tensor.stride]
        self._facts += [attrgetter("requires_grad")] * training
        # Folded weights are copies, to be made again after a write. Neither a batch norm nor a fused
        # optimizer counts its writes, but the one counts its batches and the other's steps can be heard.
        self._counted = [slot.value for slot in tensor_slots(walk(roots))] if folded else []
        self._steps = _optimizer_steps() if folded else []
        self._uses: dict[str, _Use] = {}
        for slot in tensor_slots(walk(roots)):
            tensor, storage = slot.value, native.state_storage(slot.value)
            if storage != NO_STORAGE:
                place = (int(tensor.storage_offset()), _reach(tensor)) if is_addressable(tensor) else (0, 0)
                self._uses.setdefault(slot.name, _Use(storage, _form(tensor), *place, tensor.requires_grad))
        self._watch(self._slots_now())

    def storages(self) -> dict[str, int]:
        return {name: use.storage for name, use in self._uses.items()}

    def _slots_now(self) -> dict[str, Slot]:
        slots = tensor_slots(walk(self._roots))
        return {slot.name: slot for slot in reversed(slots) if slot.name in self._uses}

    def _watch(self, slots: dict[str, Slot]) -> None:
        self.tensors: dict[str, torch.Tensor] = {name: slot.value for name, slot in slots.items()}
        # Submodules are watched as constants.
        ways = {
            id(step): step
            for slot in slots.values()
            for step in slot.lineage()
            if not isinstance(step.value, torch.nn.Module)
        }
        self._slots = SlotWatch(list(ways.values()))
        self._addressable = [tensor for tensor in self.tensors.values() if is_addressable(tensor)]
        self._seen = self._look()

    def _look(self) -> list[list[Any]]:
        facts = [list(map(fact, self._addressable)) for fact in self._facts]
        if self._counted:
            facts.append([*self._steps, *map(version_of, self._counted + self._addressable)])
        return facts

    def follow(self) -> None:
        """Raises `MismatchError` if a tensor has changed in more than its values and its address."""
        if self._slots.all_same() and self._look() == self._seen:
            return
        slots = self._slots_now()
        starts: dict[int, tuple[str, torch.Tensor, int]] = {}
        for name, use in self._uses.items():
            tensor = self._same_as_prepared(name, slots.get(name))
            if is_addressable(tensor):
                start = tensor.detach().as_strided((0,), (1,), tensor.storage_offset() - use.offset)
                address = tensor.data_ptr() - use.offset * tensor.element_size()
                other, _, earlier = starts.setdefault(use.storage, (name, start, address))
                if earlier != address:
                    raise MismatchError(f"{name} and {other} no longer share memory; prepare the model again")
        self._native.move_state([(storage, start) for storage, (_, start, _) in starts.items()])
        self._watch(slots)

    def _same_as_prepared(self, name: str, slot: Slot | None) -> torch.Tensor:
        use = self._uses[name]
        if slot is None:
            raise MismatchError(f"{name} is no longer a tensor of the model; prepare it again")
        tensor: torch.Tensor = slot.value
        if self._training and tensor.requires_grad != use.requires_grad:
            raise MismatchError(
                f"{name} has requires_grad={tensor.requires_grad} now; prepare the model again"
            )
        if _form(tensor) != use.form or (
            is_addressable(tensor) and (tensor.storage_offset() < use.offset or _reach(tensor) < use.reach)
        ):
            raise MismatchError(
                f"{name} has another shape, dtype, layout or device now; prepare the model again"
            )
        return tensor
