"""Logs when a variable that held one of a graph's inputs has come to hold another tensor."""

import contextlib
import weakref
from dataclasses import dataclass
from typing import Any

import torch

from graphstep import _compat
from graphstep._frames import Frame
from graphstep._run import log
from graphstep._run.assignments import stack_of_assignment
from graphstep._run.paths import Paths
from graphstep._slots import Slot, walk
from graphstep._state import is_addressable, tensor_slots

# The addresses of the tensors that variables held when any graph captured their memory.
_captured_views = weakref.WeakKeyDictionary[torch.UntypedStorage, set[int]]()


@dataclass(slots=True)
class _Captured:
    allocation: int
    address: int
    form: tuple[Any, ...]
    is_rebound: bool = False


def _form(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.dtype, tensor.is_cuda


class InputVariables:
    """It keeps none of the program's objects alive, just as the graph does not."""

    def __init__(self, graph: int, inputs: list[torch.Tensor], variables: list[Slot]) -> None:
        """`variables` are those that the captured code names."""
        self._graph = graph
        self._paths = Paths[_Captured]()
        # What the variables held at the last replay.
        self._addresses: list[int] | None = None
        allocations = {tensor.untyped_storage().data_ptr(): log.follow_memory(tensor) for tensor in inputs}
        for slot in (slot for root in variables for slot in tensor_slots(walk([root]))):
            tensor = slot.value
            if is_addressable(tensor) and (
                allocation := allocations.get(tensor.untyped_storage().data_ptr())
            ):
                captured = _Captured(allocation, tensor.data_ptr(), _form(tensor))
                self._paths.add(slot, captured)
                _captured_views.setdefault(tensor.untyped_storage(), set()).add(captured.address)

    def log_changes(self, tables: dict[Any, Any], replay: list[Frame]) -> None:
        earlier, self._addresses = self._addresses, None
        # A variable may now hold anything.
        with contextlib.suppress(TypeError, ValueError, RuntimeError):
            self._addresses = list(map(_compat.TensorBase.data_ptr, self._paths.values(tables)))
            if self._addresses == earlier:
                return
        for slot, captured in self._paths.follow(tables):
            tensor = slot.value
            is_tensor = issubclass(type(tensor), torch.Tensor) and not torch.nn.parameter.is_lazy(tensor)
            if (
                captured.is_rebound
                or not (is_tensor and is_addressable(tensor))
                or tensor.data_ptr() == captured.address
            ):
                continue
            captured.is_rebound = True
            log.current().variable_rebound(
                self._graph,
                slot.name,
                captured.allocation,
                log.current().allocation_of(tensor),
                _form(tensor) == captured.form,
                tensor.data_ptr() in _captured_views.get(tensor.untyped_storage(), ()),
                stack_of_assignment(slot.name, replay, after=False),
            )
