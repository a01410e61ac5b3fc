"""Keeping a prepared model on the model's tensors when they are given other memory."""

from typing import Any, NamedTuple

import torch

from graphstep import _compat, _native
from graphstep._prepare.errors import MismatchError
from graphstep._prepare.stores import Store
from graphstep._slots import Slot, walk
from graphstep._state import is_addressable, tensor_slots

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


class _Values:
    """Says whether tensors have been written. Their versions miss a write through `.data`."""

    def __init__(self, tensors: list[torch.Tensor]) -> None:
        self._tensors = [tensor.detach() for tensor in tensors]
        self._copies = [tensor.clone() for tensor in self._tensors]

    def all_same(self) -> bool:
        if not self._tensors or self._tensors[0].is_cpu:
            return all(map(torch.equal, self._tensors, self._copies))
        distances = _compat.foreach_norm(_compat.foreach_sub(self._tensors, self._copies), 1)
        return not torch.stack([distance.float() for distance in distances]).any()


class Weights:
    """The parameters, buffers and other tensors that a prepared model uses."""

    def __init__(
        self, roots: list[Slot], native: _native.PreparedModel, training: bool, stores: list[Store]
    ) -> None:
        self._roots, self._native, self._training = roots, native, training
        self._uses: dict[str, _Use] = {}
        stored = {(id(store.holder), store.key) for store in stores}
        for slot in tensor_slots(walk(roots)):
            tensor, storage = slot.value, native.state_storage(slot.value)
            # What the call stores is its output, even if it began as another name for a weight.
            if storage != NO_STORAGE and (id(slot.holder), slot.key) not in stored:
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
        # Submodules have guards.
        ways = {
            id(step): step
            for slot in slots.values()
            for step in slot.lineage()
            if not isinstance(step.value, torch.nn.Module)
        }
        self._tensor_watch = _native.TensorWatch(
            [(slot.holder, slot.key, slot.value) for slot in ways.values() if isinstance(slot.holder, dict)],
            [tensor for tensor in self.tensors.values() if is_addressable(tensor)],
            self._training,
        )
        self._other_slots = [
            slot for slot in ways.values() if not isinstance(slot.holder, dict | tuple | None)
        ]
        # Folded weights are copies, to be made again after a write.
        folded = set(self._native.folded_storages())
        self._folded = _Values([self.tensors[name] for name in slots if self._uses[name].storage in folded])

    def follow(self) -> None:
        """Raises `MismatchError` if a tensor has changed in more than its values and its address."""
        if (
            self._tensor_watch.all_same()
            and all(slot.read() is slot.value for slot in self._other_slots)
            and self._folded.all_same()
        ):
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
