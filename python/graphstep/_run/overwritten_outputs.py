"""`overwritten-output`: what was taken of a graph's output after one replay is read after a later one.

The engine sees views being taken. A plain reference is the very object that was bound at capture, so no op
can tell the two apart; before a replay, each new one is therefore exchanged for a view of the whole output.
"""

import sys
import weakref
from types import CodeType
from typing import Any

import torch

from graphstep import _native
from graphstep._frames import Frame, owner_of
from graphstep._run import events, findings
from graphstep._run.assignments import may_hold_earlier_result, storing_line, variable_in
from graphstep._run.variables import Locals, assign, place_of, users_frames, variables_of
from graphstep._slots import Slot, own_attributes, reachable
from graphstep._state import is_addressable
from graphstep._trees import leaves, map_tensors, split_node

_FIX = "Keep a copy instead, with output.clone(), or finish with the values before the next replay."


def _whole_view(tensor: torch.Tensor) -> torch.Tensor:
    with torch.enable_grad():
        view: torch.Tensor = torch.ops.aten.alias.default(tensor)
    return view


def _reference_count(reference: "weakref.ref[torch.Tensor]") -> int:
    tensor: Any = reference()
    # Less the two made here, and the one that PyTorch holds while C++ uses the tensor too.
    return 0 if tensor is None else sys.getrefcount(tensor) - 2 - (tensor._use_count() > 1)


class OverwrittenOutputs:
    def __init__(self, graph: object, outputs: list[torch.Tensor], file: events.CaptureFile) -> None:
        self._graph_id, self._file = id(graph), file
        self._storages = weakref.WeakSet(output.untyped_storage() for output in outputs)
        # Where the outputs are meant to be, and the containers that hold nothing else.
        self._homes: set[tuple[CodeType | int, Any]] | None = None
        self._results: set[int] = set()
        self._has_unseen_homes = False
        self._last_replay: list[Frame] = []
        self._places: dict[Frame, int] = {}
        self._reported: set[Frame] = set()
        me = weakref.proxy(self)
        self._watch = _native.OutputWatch(
            outputs,
            lambda: me._number(findings.place_in(findings.current_frames())),
            lambda place: me._report(place),
        )

    def note_replay(self, frames: list[Frame]) -> None:
        self._last_replay = frames
        self._watch.note_replay()

    def _number(self, place: Frame) -> int:
        return self._places.setdefault(place, len(self._places))

    def _is_output(self, value: Any) -> bool:
        is_tensor = issubclass(type(value), torch.Tensor) and not torch.nn.parameter.is_lazy(value)
        return is_tensor and is_addressable(value) and value.untyped_storage() in self._storages

    def mark_references(self, frames: list[Frame]) -> None:
        is_first = self._homes is None
        places = self._mark_new_references(frames)
        # The search has let go of the outputs by now, so any further reference is one that it cannot see.
        unseen = {key for key, (output, found) in places.items() if _reference_count(output) > len(found)}
        if is_first:
            self._has_unseen_homes = bool(unseen)
        elif unseen and not self._has_unseen_homes:
            self._move_house(unseen)

    def _move_house(self, stale: set[int]) -> None:
        """For a list under construction, or an operand that awaits another: all else is given a new view."""
        callers = [frame for frame in self._last_replay if owner_of(frame.file) == "user"]
        place = self._number(callers[-2:][0] if callers else findings.place_in([]))
        views: dict[int, torch.Tensor] = {}
        for slot in [slot for slot, _ in reachable(variables_of(users_frames())) if id(slot.value) in stale]:
            if (key := id(slot.value)) not in views:
                views[key] = _whole_view(slot.value)
                _native.forget_view(views[key])
                _native.note_view(slot.value, place)
            assign(slot, views[key])

    def _mark_new_references(
        self, frames: list[Frame]
    ) -> dict[int, tuple["weakref.ref[torch.Tensor]", set[Any]]]:
        """Returns, by id, each output that is not marked, and the places that hold it."""
        variables = variables_of(users_frames())
        slots = [slot for slot, _ in reachable(variables)]
        running = {slot.holder.frame.f_code for slot in variables if isinstance(slot.holder, Locals)}
        # A function that captures, replays to warm up and returns hands the outputs over to its caller.
        if self._homes is None or any(
            isinstance(holder, CodeType) and holder not in running for holder, _ in self._homes
        ):
            self._settle(slots)
        else:
            self._exchange_new(slots, self._homes, frames)
        places: dict[int, tuple[weakref.ref[torch.Tensor], set[Any]]] = {}
        for slot in slots:
            if self._is_output(slot.value) and not _native.is_taken_view(slot.value):
                places.setdefault(id(slot.value), (weakref.ref(slot.value), set()))[1].add(place_of(slot))
        return places

    def _exchange_new(
        self, slots: list[Slot], homes: set[tuple[CodeType | int, Any]], frames: list[Frame]
    ) -> None:
        for slot in slots:
            is_reference = id(slot.value) in self._results or (
                self._is_output(slot.value) and not _native.is_taken_view(slot.value)
            )
            if is_reference and place_of(slot) not in homes and not self._awaits_replay(slot, frames):
                place = self._number(self._taken_at(slot, frames))
                assign(slot, map_tensors(lambda tensor, place=place: self._marked(tensor, place), slot.value))  # type: ignore[misc]

    def _settle(self, slots: list[Slot]) -> None:
        held = [slot for slot in slots if self._is_output(slot.value)]
        parents = {id(step.value): step.value for slot in held for step in slot.lineage() if step is not slot}
        self._results = {key for key, value in parents.items() if self._is_result(value)}
        self._homes = {
            place_of(slot) for slot in [*held, *(slot for slot in slots if id(slot.value) in self._results)]
        }
        for slot in held:
            _native.forget_view(slot.value)

    def _is_result(self, value: Any) -> bool:
        return split_node(value) is not None and all(
            self._is_output(leaf) if isinstance(leaf, torch.Tensor) else id(leaf) != self._graph_id
            for _, leaf in leaves(value, "")
        )

    def _awaits_replay(self, slot: Slot, frames: list[Frame]) -> bool:
        """Whether the reference is there to read the coming replay's values, not to keep the last's."""
        if slot.parent is not None:
            holder = (
                slot.holder
                if isinstance(slot.holder, dict | list | tuple)
                else own_attributes(slot.parent.value)
            )
            return self._graph_id in map(id, holder.values() if isinstance(holder, dict) else holder)
        function = slot.holder.frame.f_code.co_name if isinstance(slot.holder, Locals) else "<module>"
        file = (
            slot.holder.frame.f_code.co_filename
            if isinstance(slot.holder, Locals)
            else slot.holder.get("__file__")
        )
        earlier = [frame for frame in self._last_replay if (frame.file, frame.function) == (file, function)]
        if not earlier:
            return isinstance(slot.holder, Locals)
        return not may_hold_earlier_result(earlier[-1], slot.key)

    def _taken_at(self, slot: Slot, frames: list[Frame]) -> Frame:
        for step in slot.lineage():
            for frame in [*reversed(self._last_replay), *reversed(frames)]:
                if step.name and (line := storing_line(frame, variable_in(step.name), after=True)):
                    return frame._replace(line=line)
        return findings.place_in(self._last_replay)

    def _marked(self, tensor: torch.Tensor, place: int) -> torch.Tensor:
        if not self._is_output(tensor) or _native.is_taken_view(tensor):
            return tensor
        view = _whole_view(tensor)
        _native.note_view(view, place)
        return view

    def _report(self, place: int) -> None:
        taken, replayed = list(self._places)[place], findings.place_in(self._last_replay)
        if taken in self._reported:
            return
        self._reported.add(taken)
        read = findings.place_in(findings.current_frames())
        findings.report(
            "overwritten-output",
            f"An output of the graph is kept at {findings.short(taken)} without a copy. The replay at "
            f"{findings.short(replayed)} overwrites it, so {findings.short(read)} gets the newer values.",
            _FIX,
            findings.stack_from([taken]),
            capture=self._file,
            consequences=[(replayed, "a later replay overwrites it here"), (read, "it is read here")],
        )
