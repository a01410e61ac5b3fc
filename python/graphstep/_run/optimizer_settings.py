"""Logs the settings of each optimizer whose step is in a graph, and logs them again when they change."""

import weakref
from typing import Any

import torch

from graphstep._run import log

Settings = dict[tuple[int, str], str]


def _settings(optimizer: torch.optim.Optimizer, first_group: int) -> Settings:
    return {
        (number, name): str(value)
        for number, group in enumerate(optimizer.param_groups, first_group)
        for name, value in group.items()
        if isinstance(value, int | float)
        or (isinstance(value, tuple) and not any(map(torch.is_tensor, value)))
    }


class OptimizerSettings:
    def __init__(self, graph: int) -> None:
        self._graph, self._groups = graph, 0
        self._steps: list[tuple[weakref.ref[torch.optim.Optimizer], int, Settings]] = []

    def note_step(self, optimizer: torch.optim.Optimizer, *arguments: Any) -> None:
        """A hook for the steps during the capture."""
        settings = _settings(optimizer, self._groups)
        self._steps.append((weakref.ref(optimizer), self._groups, settings))
        self._groups += len(optimizer.param_groups)
        self._log(settings)

    def log_changes(self) -> None:
        for reference, first_group, logged in self._steps:
            now = _settings(optimizer, first_group) if (optimizer := reference()) else {}
            changed = {key: now[key] for key, value in logged.items() if now.get(key, value) != value}
            logged.update(changed)
            self._log(changed)

    def _log(self, settings: Settings) -> None:
        for (group, name), value in settings.items():
            log.current().optimizer_setting(self._graph, group, name, value)
