"""Finds the references to a graph's outputs that the program keeps from one replay to the next.

The engine sees views being taken, and logs when one is read after a later replay. A plain reference is the
very object that was bound at capture, so no op can tell the two apart. Before a replay, each new one is
therefore exchanged for a view of the whole output.

Searching the program's variables takes milliseconds. It is skipped while the outputs' reference counts are as
they were after an earlier search, since there can then be no new reference.
"""

import dataclasses
import functools
import sys
import weakref
from collections import deque
from types import CodeType
from typing import Any

import torch

from graphstep import _compat, _native
from graphstep._frames import Frame, owner_of
from graphstep._run import log, stacks
from graphstep._run.assignments import may_hold_earlier_result, storing_line, variable_in
from graphstep._run.paths import Paths
from graphstep._run.variables import Locals, assign, place_of, running_tables, users_frames, variables_of
from graphstep._slots import Members, Slot, own_attributes, reachable
from graphstep._state import is_addressable
from graphstep._trees import leaves, map_tensors, split_node

_REMEMBERED_COUNTS = 32


def _whole_view(tensor: torch.Tensor) -> torch.Tensor:
    with torch.enable_grad():
        view: torch.Tensor = torch.ops.aten.alias.default(tensor)
    return view


def _reference_count(reference: "weakref.ref[torch.Tensor]") -> int:
    tensor: Any = reference()
    # Less the two made here, and the one that PyTorch holds while C++ uses the tensor too.
    return 0 if tensor is None else sys.getrefcount(tensor) - 2 - (_compat.use_count(tensor) > 1)


class KeptOutputs:
    def __init__(self, graph: int, owner: object, outputs: list[torch.Tensor]) -> None:
        """`owner` is the object by which the program knows the graph."""
        self._graph_id = id(owner)
        self._storages = weakref.WeakSet(output.untyped_storage() for output in outputs)
        self._watch = _native.OutputWatch(graph, outputs)
        # The places where the outputs are meant to be, and the ids of the containers that hold nothing else.
        self._homes: set[tuple[CodeType | int, Any]] | None = None
        self._results: set[int] = set()
        self._has_unseen_homes = False
        self._last_replay: list[Frame] = []
        # What `_counts` looks at, and what it has given after recent searches.
        self._tensors: list[weakref.ref[torch.Tensor]] = []
        self._result_paths = Paths[bool]()
        self._searched_counts = deque[object](maxlen=_REMEMBERED_COUNTS)
        # Where new references have turned up so far.
        self._likely_places = Paths[bool]()

    def mark_references(self, tables: dict[Any, Any], frames: list[Frame]) -> None:
        """Before a replay. `tables` are from `running_tables`, and are brought up to date."""
        if self._counts(tables, frames) in self._searched_counts:
            return
        if self._likely_places and self._homes_are_in(tables):
            self._exchange_new([slot for slot, _ in self._likely_places.follow(tables)], frames)
            if self._counts(tables, frames) in self._searched_counts:
                return
        # They would count as references.
        tables.clear()
        self._search(frames)
        tables.update(running_tables())
        self._searched_counts.append(self._counts(tables, frames))

    def note_replay(self, event: int, frames: list[Frame]) -> None:
        self._last_replay = frames
        self._watch.note_replay(event)

    def _counts(self, tables: dict[Any, Any], frames: list[Frame]) -> object:
        results = [sys.getrefcount(slot.value) for slot, _ in self._result_paths.follow(tables)]
        return frames, self._watch.other_uses(), list(map(_reference_count, self._tensors)), results

    def _is_output(self, value: Any) -> bool:
        is_tensor = issubclass(type(value), torch.Tensor) and not torch.nn.parameter.is_lazy(value)
        return is_tensor and is_addressable(value) and value.untyped_storage() in self._storages

    def _homes_are_in(self, tables: dict[Any, Any]) -> bool:
        """A function that captures, replays to warm up and returns hands the outputs over to its caller."""
        return self._homes is not None and all(
            holder in tables for holder, _ in self._homes if isinstance(holder, CodeType)
        )

    def _search(self, frames: list[Frame]) -> None:
        is_first = self._homes is None
        places = self._mark_new_references(frames)
        self._tensors = [output for output, _ in places.values()]
        # The search has let go of the outputs by now, so any further reference is one that it cannot see.
        unseen = {key for key, (output, found) in places.items() if _reference_count(output) > len(found)}
        if is_first:
            self._has_unseen_homes = bool(unseen)
        elif unseen and not self._has_unseen_homes:
            self._mark_unseen_references(unseen)

    def _mark_unseen_references(self, stale: set[int]) -> None:
        """Those are in a list under construction, or are operands that await another.

        They cannot be exchanged, so their tensors are marked, and every visible place gets a new view.
        """
        callers = [frame for frame in self._last_replay if owner_of(frame.file) == "user"]
        views: dict[int, torch.Tensor] = {}
        for slot in [slot for slot, _ in reachable(variables_of(users_frames())) if id(slot.value) in stale]:
            if (key := id(slot.value)) not in views:
                views[key] = _whole_view(slot.value)
                _native.forget_view(views[key])
                log.current().kept_view(slot.value, callers[-2:][:1])
            assign(slot, views[key])
        self._tensors = [
            weakref.ref(views[id(tensor())]) if id(tensor()) in views else tensor for tensor in self._tensors
        ]

    def _mark_new_references(
        self, frames: list[Frame]
    ) -> dict[int, tuple["weakref.ref[torch.Tensor]", set[Any]]]:
        """Returns, by id, each output that is not marked, and the places that hold it."""
        slots = [slot for slot, _ in reachable(variables_of(users_frames()))]
        if self._homes_are_in(running_tables()):
            self._exchange_new(slots, frames)
        else:
            self._take_as_homes(slots)
        places: dict[int, tuple[weakref.ref[torch.Tensor], set[Any]]] = {}
        for slot in slots:
            if self._is_output(slot.value) and not _native.is_taken_view(slot.value):
                places.setdefault(id(slot.value), (weakref.ref(slot.value), set()))[1].add(place_of(slot))
        return places

    def _exchange_new(self, slots: list[Slot], frames: list[Frame]) -> None:
        for slot in slots:
            is_reference = id(slot.value) in self._results or (
                self._is_output(slot.value) and not _native.is_taken_view(slot.value)
            )
            if (
                is_reference
                and place_of(slot) not in (self._homes or ())
                and not self._awaits_replay(slot, frames)
            ):
                self._likely_places.add(slot, True, follows_last=True)
                assign(
                    slot,
                    map_tensors(functools.partial(self._marked, self._taken_at(slot, frames)), slot.value),
                )

    def _take_as_homes(self, slots: list[Slot]) -> None:
        held = [slot for slot in slots if self._is_output(slot.value)]
        parents = {id(step.value): step.value for slot in held for step in slot.lineage() if step is not slot}
        self._results = {key for key, value in parents.items() if self._is_result(value)}
        self._homes = {
            place_of(slot) for slot in [*held, *(slot for slot in slots if id(slot.value) in self._results)]
        }
        self._searched_counts.clear()
        self._result_paths = Paths()
        for slot in slots:
            if id(slot.value) in self._results:
                self._result_paths.add(slot, True)
        for slot in held:
            _native.forget_view(slot.value)

    def _is_result(self, value: Any) -> bool:
        # Taking any other container apart would run the program's code.
        is_plain = issubclass(type(value), dict | list | tuple | deque) or dataclasses.is_dataclass(
            type(value)
        )
        return (
            is_plain
            and split_node(value) is not None
            and all(
                self._is_output(leaf) if isinstance(leaf, torch.Tensor) else id(leaf) != self._graph_id
                for _, leaf in leaves(value, "")
            )
        )

    def _awaits_replay(self, slot: Slot, frames: list[Frame]) -> bool:
        """Whether the reference is there to read the coming replay's values, not to keep the last's."""
        if isinstance(members := slot.holder, Members):
            return any(id(members[name]) == self._graph_id for name in members.names())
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
        return stacks.place_in(self._last_replay)

    def _marked(self, taken_at: Frame, tensor: torch.Tensor) -> torch.Tensor:
        if not self._is_output(tensor) or _native.is_taken_view(tensor):
            return tensor
        view = _whole_view(tensor)
        log.current().kept_view(view, [taken_at])
        return view
