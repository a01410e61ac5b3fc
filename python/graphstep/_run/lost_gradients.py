"""`lost-gradient`: a weight no longer has the gradient that a graph fills for an optimizer outside it."""

import contextlib
import functools
import weakref

import torch

from graphstep._frames import Frame
from graphstep._run import events, findings
from graphstep._slots import Slot
from graphstep._state import is_addressable

_watched = weakref.WeakValueDictionary[int, "_Gradient"]()


class _Gradient:
    def __init__(self, name: str, storage: torch.UntypedStorage) -> None:
        self.name, self.is_read_by_a_graph = name, False
        self.freed_at: list[Frame] = []
        self._storage = weakref.ref(storage, functools.partial(_note_freed, weakref.ref(self)))
        _watched[storage.data_ptr()] = self


def _note_freed(reference: "weakref.ref[_Gradient]", storage: object) -> None:
    # The interpreter may be shutting down.
    with contextlib.suppress(Exception):
        if gradient := reference():
            gradient.freed_at = findings.current_frames()


class LostGradients:
    def __init__(self, slots: list[Slot], outputs: list[torch.Tensor]) -> None:
        filled = {output.data_ptr() for output in outputs}
        found = {id(slot.value): slot for slot in reversed(slots) if slot.value.is_leaf}
        self._gradients = [
            _Gradient(slot.name, gradient.untyped_storage())
            for slot in found.values()
            if (gradient := slot.value.grad) is not None
            and is_addressable(gradient)
            and gradient.untyped_storage().data_ptr() in filled
        ]

    @staticmethod
    def note_read(operands: list[torch.Tensor]) -> None:
        """A graph of the optimizer's step finds the gradients by address."""
        for operand in operands:
            if gradient := _watched.get(operand.data_ptr()):
                gradient.is_read_by_a_graph = True

    def report_changes(self, replay: list[Frame], file: events.CaptureFile) -> None:
        lost = next(
            (known for known in self._gradients if known.freed_at and not known.is_read_by_a_graph), None
        )
        if lost:
            self._gradients = []
            findings.report(
                "lost-gradient",
                f"The gradient of {lost.name} is let go of here. The graph still writes that memory, but an "
                "optimizer outside the graph no longer finds it, and skips the weight.",
                "Do not clear the gradients between replays: each replay overwrites them.",
                findings.stack_from(lost.freed_at),
                severity="warning",
                capture=file,
                consequences=[(findings.place_in(replay), "the graph is replayed here")],
            )
