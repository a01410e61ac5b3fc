"""The tensors that a model holds, and putting the model back as it was."""

import random
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.nn.parameter import is_lazy

from graphstep import _compat
from graphstep._slots import Slot


class NamedTensor(NamedTuple):
    name: str
    tensor: torch.Tensor
    # None if that cannot be known: `Module.cuda()` moves parameters and buffers, but no other attribute.
    on_host: bool | None = False


def is_addressable(tensor: torch.Tensor) -> bool:
    plain = type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    return (
        plain
        and tensor.layout == torch.strided
        and not (tensor.is_nested or tensor.is_quantized or tensor.is_meta or _compat.is_zero_tensor(tensor))
    )


def version_of(tensor: torch.Tensor | None) -> int:
    """Counts the writes to a tensor, unless it was made in inference mode."""
    return 0 if tensor is None or tensor.is_inference() else _compat.version(tensor)


def tensor_slots(slots: list[Slot]) -> list[Slot]:
    return [slot for slot in slots if isinstance(slot.value, torch.Tensor) and not is_lazy(slot.value)]


def _host_step_counts(slots: list[Slot]) -> Iterator[int]:
    for slot in slots:
        if isinstance(slot.value, torch.optim.Optimizer):
            for group in slot.value.param_groups:
                if not group.get("capturable") and not group.get("fused"):
                    yield from (
                        id(slot.value.state.get(weight, {}).get("step")) for weight in group["params"]
                    )


def named_state(slots: list[Slot]) -> list[NamedTensor]:
    """Each tensor once, under its nearest name, and the gradient of each as "name.grad"."""
    on_host = set(_host_step_counts(slots))
    buffers = {
        id(buffer)
        for slot in slots
        if isinstance(slot.value, torch.nn.Module)
        for buffer in slot.value.buffers(False)
    }
    state: dict[int, NamedTensor] = {}
    names: set[str] = set()
    for slot in tensor_slots(slots):
        tensor, name = slot.value, slot.name
        if id(tensor) in state:
            continue
        while name in names:
            name += "'"
        names.add(name)
        is_loose = id(tensor) not in buffers and not isinstance(tensor, torch.nn.Parameter)
        state[id(tensor)] = NamedTensor(name, tensor, (id(tensor) in on_host or None) if is_loose else False)
        if tensor.is_leaf and tensor.grad is not None:
            state[id(tensor.grad)] = NamedTensor(f"{name}.grad", tensor.grad)
    return list(state.values())


def host_generators() -> dict[str, tuple[Callable[[], Any], Callable[[Any], None]]]:
    """Python's own global generators by name, each with a way to read and to set its state."""
    generators: dict[str, Any] = {"random": (random.getstate, random.setstate)}
    if numpy := sys.modules.get("numpy.random"):
        generators["numpy.random"] = (numpy.get_state, numpy.set_state)
    return generators


class Snapshot:
    """Which tensor sits where, its gradient, and the global generators. The engine keeps the contents."""

    def __init__(self, slots: list[Slot]) -> None:
        self._slots = tensor_slots(slots)
        leaves = [slot.value for slot in self._slots if slot.value.is_leaf]
        self._leaves = [(tensor, tensor.data, tensor.grad) for tensor in leaves]
        self._generators = [(write, read()) for read, write in host_generators().values()]
        self._generators.append((torch.set_rng_state, torch.get_rng_state()))

    def restore(self) -> None:
        for slot in self._slots:
            if slot.read() is not slot.value:
                slot.put_back()
        for tensor, data, gradient in self._leaves:
            if type(data) is torch.Tensor and data.layout == torch.strided and not tensor.is_set_to(data):
                tensor.data = data
            if tensor.grad is not gradient:
                tensor.grad = gradient
        for write, state in self._generators:
            write(state)
