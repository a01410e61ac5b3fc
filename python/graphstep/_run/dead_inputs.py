"""`dead-input`: a tensor that a graph reads has been freed, or its name has come to mean another."""

import contextlib
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from graphstep._frames import Frame
from graphstep._run import events, findings
from graphstep._run.assignments import storing_line, variable_in
from graphstep._run.variables import place_of
from graphstep._slots import Slot, walk
from graphstep._state import is_addressable, tensor_slots, version_of

# Memory from a graph's own pool stays reserved when its tensors go.
_in_pools = weakref.WeakSet[torch.UntypedStorage]()
# With the addresses of the tensors that had names.
_read_by_graphs = weakref.WeakKeyDictionary[torch.UntypedStorage, set[int]]()
_filled_by_graphs = weakref.WeakSet[torch.UntypedStorage]()

_FIX = "Keep the captured tensor for as long as the graph, and give it new values with copy_."


class Operand(NamedTuple):
    """A tensor on the memory, and the first op that uses it."""

    tensor: torch.Tensor
    name: str
    op: int
    place: Frame


@dataclass
class _Input:
    storage: "weakref.ref[torch.UntypedStorage]"
    address: int
    name: str
    op: int
    read_at: Frame
    freed_at: list[Frame] | None = None
    # The tensors that had names at capture, with their versions at the last replay.
    named: list[tuple["weakref.ref[torch.Tensor]", int]] = field(default_factory=list)

    def was_written(self) -> bool:
        earlier, self.named = self.named, [(ref, version_of(ref())) for ref, _ in self.named]
        return any(
            ref() is not None and then != now
            for (ref, then), (_, now) in zip(earlier, self.named, strict=True)
        )


def _form(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.dtype, tensor.is_cuda


def _addressable_slots(slots: list[Slot]) -> Iterator[Slot]:
    return (slot for slot in tensor_slots(slots) if is_addressable(slot.value))


def storage_addresses(slots: list[Slot]) -> dict[int, str]:
    return {
        slot.value.untyped_storage().data_ptr(): slot.name for slot in reversed([*_addressable_slots(slots)])
    }


class DeadInputs:
    """It keeps none of the program's objects alive, just as the graph does not."""

    def __init__(
        self,
        operands: list[Operand],
        outputs: list[torch.Tensor],
        variables: list[Slot],
        file: events.CaptureFile,
    ) -> None:
        """`variables` are those that the captured code names."""
        self._file = file
        self._capture_frames = findings.current_frames()
        self._inputs: dict[int, _Input] = {}
        self._freed: list[_Input] = []
        self._reported_lines: set[Frame] = set()
        for tensor, name, op, place in operands:
            storage = tensor.untyped_storage()
            _read_by_graphs.setdefault(storage, set())
            if storage not in _in_pools:
                reference = weakref.ref(storage, _on_freed(weakref.ref(self), storage.data_ptr()))
                self._inputs[storage.data_ptr()] = _Input(reference, storage.data_ptr(), name, op, place)
        _filled_by_graphs.update(output.untyped_storage() for output in outputs)
        _in_pools.update(
            output.untyped_storage() for output in outputs if output.untyped_storage() not in _read_by_graphs
        )
        self._roots: dict[tuple[Any, Any], weakref.ref[Any] | None] = {}
        self._bound: dict[tuple[Any, str], tuple[_Input, tuple[Any, ...], int]] = {}
        for root in variables:
            self._bind(root)

    def _bind(self, root: Slot) -> None:
        for slot in _addressable_slots(walk([root])):
            if known := self._inputs.get(slot.value.untyped_storage().data_ptr()):
                self._bound[place_of(root), slot.name] = known, _form(slot.value), slot.value.data_ptr()
                _read_by_graphs[slot.value.untyped_storage()].add(slot.value.data_ptr())
                known.named.append((weakref.ref(slot.value), version_of(slot.value)))
                self._roots[place_of(root)] = None
        # An object such as `self` outlasts the function that made the capture.
        if place_of(root) in self._roots and not isinstance(root.value, torch.Tensor):
            with contextlib.suppress(TypeError):
                self._roots[place_of(root)] = weakref.ref(root.value)

    def end_capture(self) -> None:
        """What has been freed by now was let go of by the captured code itself."""
        for known in self._freed:
            known.freed_at = None

    def note_freed(self, address: int) -> None:
        if known := self._inputs.pop(address, None):
            known.freed_at = findings.current_frames()
            self._freed.append(known)

    def report_freed(self, replay: list[Frame]) -> None:
        freed, self._freed = self._freed, []
        for known in freed:
            where = known.freed_at or self._assignment(known.name, self._capture_frames, after=True)
            self._report(
                known, "is freed", "its old memory, which may be given to any other tensor", where, replay
            )
        for known in list(self._inputs.values()):
            if (storage := known.storage()) is not None and storage.data_ptr() != known.address:
                del self._inputs[known.address]
                self._report(known, "has been resized", "its old memory", replay, replay)

    def report_rebound(self, variables: list[Slot], replay: list[Frame]) -> None:
        written = {address for address, known in self._inputs.items() if known.was_written()}
        running = {place_of(slot): slot for slot in variables}
        for place, reference in self._roots.items():
            root = running.get(place) or Slot(place[1], reference and reference())
            for slot in _addressable_slots(walk([root])):
                known, form, address = self._bound.get((place, slot.name), (None, None, 0))
                storage = slot.value.untyped_storage()
                if known is None or slot.value.data_ptr() == address:
                    continue
                del self._bound[place, slot.name]
                # The name may have been reused, as by a loop that captures a graph for each size.
                is_fed = known.address in written or known.storage() in _filled_by_graphs
                is_captured = storage in _read_by_graphs and (
                    storage.data_ptr() != known.address or slot.value.data_ptr() in _read_by_graphs[storage]
                )
                is_reused = is_fed or is_captured or _form(slot.value) != form
                if not is_reused and known.address in self._inputs:
                    del self._inputs[known.address]
                    known.name = slot.name
                    where = self._assignment(slot.name, replay, after=False)
                    self._report(
                        known, "is bound to another tensor", "the one that it captured", where, replay
                    )

    @staticmethod
    def _assignment(name: str, frames: list[Frame], after: bool) -> list[Frame]:
        for depth in reversed(range(len(frames))):
            if name and (line := storing_line(frames[depth], variable_in(name), after)):
                return [*frames[:depth], frames[depth]._replace(line=line)]
        return frames

    def _report(self, known: _Input, fate: str, memory: str, where: list[Frame], replay: list[Frame]) -> None:
        place, replayed_at = findings.place_in(where), findings.place_in(replay)
        # Deleting a model frees all its weights on one line.
        if place in self._reported_lines:
            return
        self._reported_lines.add(place)
        findings.report(
            "dead-input",
            f"{known.name or 'A tensor'} {fate} at {findings.short(place)}, but the replay at "
            f"{findings.short(replayed_at)} still reads {memory}.",
            _FIX,
            findings.stack_from(where),
            capture=self._file,
            op=known.op,
            consequences=[
                (known.read_at, "the graph reads it here"),
                (replayed_at, "the graph is replayed here"),
            ],
        )


def _on_freed(owner: "weakref.ref[DeadInputs]", address: int) -> Any:
    def note(_: object) -> None:
        # The interpreter may be shutting down.
        with contextlib.suppress(Exception):
            if inputs := owner():
                inputs.note_freed(address)

    return note
