"""Finding the assignment that makes an attribute or a variable hold another tensor."""

import contextlib
import sys
import traceback
from collections import deque
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

from graphstep import _native
from graphstep._frames import owner_of
from graphstep._guards import trace_events
from graphstep._slots import Slot
from graphstep._state import tensor_slots

# Each watched variable is read again after every line.
MOST_WATCHED = 32
DEEPEST_CONTAINER = 3


def _identity(tensor: torch.Tensor) -> tuple[int, int]:
    """Changes with `tensor.data = ...` too."""
    addressable = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    return id(tensor), tensor.data_ptr() if addressable and not tensor.is_nested else 0


def _tensors_in(value: Any, depth: int = 0) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif depth < DEEPEST_CONTAINER and isinstance(value, dict | list | tuple | deque):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(item, depth + 1)


class Bindings:
    """Which tensor each name held at one moment. Keeping the tensors keeps their ids from being reused."""

    def __init__(self, slots: list[Slot]) -> None:
        self._held = {slot.name: (slot, _identity(slot.value)) for slot in tensor_slots(slots)}

    def changed_since(self, earlier: "Bindings") -> list[Slot]:
        changed: dict[str, Slot] = {}
        for name, (slot, identity) in self._held.items():
            variable = slot.variable or slot
            if variable.holder is not None and (
                name not in earlier._held or earlier._held[name][1] != identity
            ):
                changed[variable.name] = variable
        return list(changed.values())[:MOST_WATCHED]


def _stack(innermost: FrameType | None) -> list[tuple[str, int, str]]:
    frames = traceback.walk_stack(innermost) if innermost else ()
    return [(frame.f_code.co_filename, line or 0, frame.f_code.co_name) for frame, line in frames][::-1]


class _Tracer:
    def __init__(self, variables: list[Slot]) -> None:
        self._watched = [(slot, self._contents(slot)) for slot in variables]
        # Not the frames themselves, which would keep their locals alive, and PyTorch's guards among them.
        self._running: list[tuple[str, int, str]] = []

    @staticmethod
    def _contents(slot: Slot) -> dict[int, tuple[tuple[int, int], torch.Tensor]]:
        return {place: (_identity(tensor), tensor) for place, tensor in enumerate(_tensors_in(slot.read()))}

    def __call__(self, frame: FrameType, event: str, argument: Any) -> "_Tracer | None":
        if owner_of(frame.f_code.co_filename) != "user":
            return None
        self._report_changes()
        self._running = _stack(frame.f_back if event == "return" else frame)
        return self

    def _report_changes(self) -> None:
        for slot, before in self._watched:
            now = self._contents(slot)
            for place, (identity, tensor) in now.items():
                if place not in before or before[place][0] != identity:
                    _native.note_rebinding(slot.name, tensor, self._running)
            before.clear()
            before.update(now)


@contextlib.contextmanager
def tracing(variables: list[Slot]) -> Iterator[None]:
    """Reports each line that changes one of `variables`. A debugger that is tracing is left in charge."""
    tracer = _Tracer(variables) if variables and trace_events.current_function() is None else None
    if tracer:
        sys.settrace(tracer)
    try:
        yield
    finally:
        if tracer and sys.gettrace() is tracer:
            sys.settrace(None)
