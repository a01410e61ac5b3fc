"""What is checked before each replay of a graph."""

import time
from collections.abc import Sequence
from typing import Protocol

import torch

from graphstep import _native
from graphstep._frames import Frame
from graphstep._run import events, findings
from graphstep._run.dead_inputs import DeadInputs
from graphstep._run.overwritten_outputs import OverwrittenOutputs
from graphstep._run.variables import users_frames, variables_of

# Searching the program's variables takes milliseconds, so after a while it is left out of some replays.
FREE_SEARCH_SECONDS = 3.0
SEARCH_SHARE = 0.05

_start = time.monotonic()
_searched = 0.0


class ChangeCheck(Protocol):
    def report_changes(self, replay: list[Frame], file: events.CaptureFile) -> None: ...


class ReplayWatch:
    def __init__(
        self,
        graph: object,
        dead_inputs: DeadInputs,
        outputs: list[torch.Tensor],
        file: events.CaptureFile,
        further_checks: Sequence[ChangeCheck] = (),
    ) -> None:
        self._file, self._further_checks = file, further_checks
        self._dead_inputs = dead_inputs
        self._outputs = OverwrittenOutputs(graph, outputs, file)
        self._replays = 0

    def before_replay(self) -> None:
        global _searched
        self._replays += 1
        _native.watch_this_thread()
        with findings.leaving_the_program_alone("check this replay"):
            frames, now = findings.current_frames(), time.monotonic()
            self._dead_inputs.report_freed(frames)
            for check in self._further_checks:
                check.report_changes(frames, self._file)
            # The first search says which variables were bound at capture.
            if self._replays <= 2 or _searched < FREE_SEARCH_SECONDS + SEARCH_SHARE * (now - _start):
                self._dead_inputs.report_rebound(variables_of(users_frames()), frames)
                self._outputs.mark_references(frames)
                _searched += time.monotonic() - now
            self._outputs.note_replay(frames)
