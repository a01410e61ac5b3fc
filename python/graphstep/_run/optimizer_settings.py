"""Logs the settings of each optimizer whose step is in a graph, their changes, and its new state."""

import weakref
from typing import Any

import torch

from graphstep._frames import Frame
from graphstep._run import log, stacks

Settings = dict[tuple[int, str], str]


def _settings(optimizer: torch.optim.Optimizer, first_group: int) -> Settings:
    weights = sum(len(group["params"]) for group in optimizer.param_groups)
    return {(first_group, "number of weights"): str(weights)} | {
        (number, name): "a tensor" if torch.is_tensor(value) else str(value)
        for number, group in enumerate(optimizer.param_groups, first_group)
        for name, value in group.items()
        if isinstance(value, int | float | torch.Tensor)
        or (isinstance(value, tuple) and not any(map(torch.is_tensor, value)))
    }


def _state(optimizer: torch.optim.Optimizer) -> list[tuple[str, torch.Tensor]]:
    tables = [table for table in optimizer.state.values() if isinstance(table, dict)]
    return [
        (str(name), value)
        for table in tables
        for name, value in table.items()
        if torch.is_tensor(value) and value.is_cuda
    ]


class OptimizerSettings:
    def __init__(self, graph: int) -> None:
        self._graph, self._groups = graph, 0
        # The stack of each step, and the ids of the tensors that were in the optimizer's state before it.
        self._earlier_state: list[tuple[list[Frame], set[int]]] = []
        self._steps: list[tuple[weakref.ref[torch.optim.Optimizer], int, Settings]] = []

    def __bool__(self) -> bool:
        return bool(self._steps)

    def note_step(self, optimizer: torch.optim.Optimizer, *arguments: Any) -> None:
        """A hook for the steps during the capture."""
        # The tracer follows an optimizer that is all the program's own.
        is_traced = sum(kind.__module__.startswith("torch.") for kind in type(optimizer).__mro__) == 1
        settings = {} if is_traced else _settings(optimizer, self._groups)
        self._steps.append((weakref.ref(optimizer), self._groups, settings))
        self._earlier_state.append((stacks.current_frames(), {id(tensor) for _, tensor in _state(optimizer)}))
        self._groups += len(optimizer.param_groups)
        self._log(settings)

    def log_new_state(self) -> None:
        """Once the capture has ended."""
        for (reference, _, _), (stack, earlier) in zip(self._steps, self._earlier_state, strict=True):
            optimizer = reference()
            made = [entry for entry in _state(optimizer) if id(entry[1]) not in earlier] if optimizer else []
            if made:
                names = ", ".join(dict.fromkeys(name for name, _ in made))
                allocation = log.current().allocation_of(made[0][1])
                log.current().state_changed(
                    self._graph, log.StateChange.OPTIMIZER, names, 0, allocation, 0, False, stack
                )

    def log_changes(self) -> None:
        for reference, first_group, logged in self._steps:
            now = _settings(optimizer, first_group) if (optimizer := reference()) else {}
            changed = {key: now[key] for key, value in logged.items() if now.get(key, value) != value}
            logged.update(changed)
            self._log(changed)

    def _log(self, settings: Settings) -> None:
        for (group, name), value in settings.items():
            log.current().optimizer_setting(self._graph, group, name, value)
