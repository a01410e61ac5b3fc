"""`frozen-value` for an optimizer whose step is in a graph, and whose settings change afterwards."""

import weakref
from typing import Any

import torch

from graphstep._frames import Frame
from graphstep._run import events, findings


def _numbers(optimizer: torch.optim.Optimizer) -> list[dict[str, Any]]:
    return [
        {name: value for name, value in group.items() if isinstance(value, int | float | tuple)}
        for group in optimizer.param_groups
    ]


class FrozenSettings:
    def __init__(self) -> None:
        self._steps: list[tuple[weakref.ref[torch.optim.Optimizer], list[dict[str, Any]], list[Frame]]] = []

    @property
    def has_steps(self) -> bool:
        return bool(self._steps)

    def note_step(self, optimizer: torch.optim.Optimizer, *arguments: Any) -> None:
        """A hook for the steps during the capture."""
        self._steps.append((weakref.ref(optimizer), _numbers(optimizer), findings.current_frames()))

    def report_changes(self, replay: list[Frame], file: events.CaptureFile) -> None:
        for step in list(self._steps):
            reference, captured, frames = step
            groups = zip(captured, _numbers(optimizer), strict=False) if (optimizer := reference()) else ()
            changes = [
                f"{name} is {now[name]} now, but the captured step has {value} baked in"
                for then, now in groups
                for name, value in then.items()
                if repr(now.get(name, value)) != repr(value)
            ]
            if changes:
                self._steps.remove(step)
                findings.report(
                    "frozen-value",
                    f"The optimizer's {changes[0]}, and every replay uses that.",
                    "Make this setting a tensor on the device, which a scheduler updates in place.",
                    findings.stack_from(frames),
                    capture=file,
                    consequences=[(findings.place_in(replay), "the graph is replayed here")],
                )
