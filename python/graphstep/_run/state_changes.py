"""Logs what the captured code has changed for a later call: state that it made, set up or rebound."""

from collections import defaultdict
from collections.abc import Sequence

from graphstep._frames import Frame
from graphstep._guards.places import Place
from graphstep._guards.reads import ABSENT, Read
from graphstep._run import first_call, log
from graphstep._run.assignments import stack_of_assignment, variable_in
from graphstep._run.capture_reads import HeldTensors, local_value
from graphstep._run.capture_tracer import CaptureTracer
from graphstep._run.log import StateChange


class StateChanges:
    """`frames` are the stack of the code that holds the capture."""

    def __init__(self, graph: int, tracer: CaptureTracer, frames: list[Frame]) -> None:
        self._graph, self._tracer, self._frames = graph, tracer, frames
        # One attribute is looked for in several tables, and may be read from one and stored in another.
        self._bits = defaultdict[str, int](int)
        for index, read in enumerate(tracer.reads.all):
            self._bits[read.name] |= 1 << index

    def log_set_up(self, flag: Read, branch: Place) -> bool:
        """Returns whether the flag, which has changed, is one that lets some lines run only once."""
        writes = self._tracer.writes.of(self._bits[flag.name])
        if last := first_call.end_of_set_up(branch, writes[0]) if writes else 0:
            self._log(StateChange.SET_UP, flag, 0, 0, last, branch.stack())
        return last > 0

    def log_tensors(self, read: Read, bit: int, now: HeldTensors) -> None:
        """`now` is what the place holds after the capture."""
        writes = self._tracer.writes.of(self._bits[read.name])
        if type(read.value) is HeldTensors:
            for old, new in zip(read.value, now, strict=False):
                # A variable is often used again for a result, but an attribute may be a cache that grows.
                if old.address != new.address and (old.form == new.form or not read.name.isidentifier()):
                    stack = (
                        writes[-1].stack()
                        if writes
                        else stack_of_assignment(read.name, self._frames, after=True)
                    )
                    self._log(StateChange.REBOUND, read, old.allocation, new.allocation, 0, stack)
        elif writes and (read.value is None or read.value is ABSENT):
            self._log_made(read, now, writes[0])
        elif place := self._tracer.reads.places.get(bit):
            # As by `setdefault` or a `defaultdict`, with no assignment.
            self._log(StateChange.MADE_BY_LOOKUP, read, 0, now[0].allocation, 0, place.stack())

    def _log_made(self, read: Read, now: HeldTensors, write: Place) -> None:
        *outer, store = map(Frame._make, write.stack())
        if first_call.is_carried_on(store, variable_in(read.name)):
            self._log(StateChange.CARRIED, read, 0, now[0].allocation, 0, [*outer, store])
        elif not first_call.is_cleared_by_later_calls(store, variable_in(read.name)):
            first, last = first_call.lines_that_make(store)
            for tensor in now:
                self._log(
                    StateChange.MADE, read, 0, tensor.allocation, last, [*outer, store._replace(line=first)]
                )

    def _log(
        self, kind: int, read: Read, old: int, new: int, last_line: int, stack: Sequence[tuple[str, int, str]]
    ) -> None:
        is_variable = read.function is local_value or (
            read.name.isidentifier() and len(stack) <= len(self._frames)
        )
        log.current().state_changed(self._graph, kind, read.name, old, new, last_line, is_variable, stack)
