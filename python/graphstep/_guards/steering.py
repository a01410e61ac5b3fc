"""Telling the recorder of the values that change from call to call, and steer it."""

import weakref
from typing import Any

from graphstep import _native
from graphstep._guards.places import Place
from graphstep._guards.reads import Read, is_tensor
from graphstep._guards.tracer import Tracer
from graphstep._source import only_logs
from graphstep._state import version_of


def holds_tensors(value: Any) -> bool:
    """A tensor, or a container of nothing else."""
    if issubclass(type(value), dict | list | tuple):
        items = [item for item in (value.values() if isinstance(value, dict) else value) if item is not None]
        return bool(items) and all(map(holds_tensors, items))
    return is_tensor(value() if type(value) is weakref.ref else value)


def _note(kind: str, name: str, place: Place) -> None:
    _native.note_event(kind, name, place.position, place.stack())


def report_steering(tracer: Tracer) -> list[Read]:
    """At the end of the traced call. Returns the reads whose values the call leaves as they were."""
    if tracer.gap:
        _native.note_event("untraced-python", tracer.gap, _native.recorder_position(), [])
    unchanged = []
    for index, read in enumerate(tracer.reads.all):
        bit = 1 << index
        if host_tensor := tracer.reads.versions.get(bit):
            has_changed = version_of(host_tensor[0]) != host_tensor[1]
        else:
            has_changed = not _native.same_value(read.value, read.again())
        if not has_changed and bit & tracer.reads.only_written:
            continue
        if not has_changed:
            unchanged.append(read)
        elif read.is_by_user and not holds_tensors(read.value):
            _report_use(tracer, read, bit)
        read.value = None
    return unchanged


def _report_use(tracer: Tracer, read: Read, bit: int) -> None:
    branches = [
        place for place in tracer.branches.of(bit) if not only_logs(place.code.co_filename, place.line)
    ]
    if bit & tracer.draws.clocks:
        branches = []
    if uses := branches or tracer.operands.of(bit):
        is_random = bit & tracer.draws.sources
        _note("random-value" if is_random else "changed-value", read.name, (tracer.writes.of(bit) or uses)[0])
        _note("value-in-branch" if branches else "value-in-op", read.name, uses[0])
