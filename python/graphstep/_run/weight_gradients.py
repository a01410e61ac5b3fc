"""Logs when a weight no longer has the gradient that a graph fills, although that tensor lives on."""

from typing import Any

import torch

from graphstep import _native
from graphstep._frames import Frame
from graphstep._run import log
from graphstep._run.assignments import stack_of_assignment
from graphstep._run.paths import Paths
from graphstep._slots import Slot


def _lacks_gradient(value: Any) -> bool:
    return issubclass(type(value), torch.Tensor) and value.is_leaf and value.grad is None


class WeightGradients:
    def __init__(self, graph: int, memory: list[_native.UsedMemory], held: list[Slot]) -> None:
        """`held` are the tensors that the program's variables lead to."""
        self._graph, self._weights = graph, Paths[int]()
        self._logged: set[int] = set()
        gradients = {used.gradient_of: used.tensor for used in memory if used.gradient_of}
        for slot in held:
            if (gradient := gradients.pop(slot.name, None)) is not None:
                self._weights.add(slot, log.current().allocation_of(gradient))

    def log_changes(self, tables: dict[Any, Any], replay: list[Frame]) -> None:
        if sum(map(_lacks_gradient, self._weights.values(tables))) <= len(self._logged):
            return
        stack = stack_of_assignment("grad", replay, after=False)
        for slot, gradient in self._weights.follow(tables):
            if _lacks_gradient(slot.value) and gradient not in self._logged:
                self._logged.add(gradient)
                log.current().variable_rebound(
                    self._graph, f"{slot.name}.grad", gradient, 0, False, False, stack
                )
