"""What is checked before each replay of a graph."""

import time

import torch

from graphstep import _native
from graphstep._run import events, findings
from graphstep._run.dead_inputs import DeadInputs
from graphstep._run.frozen_settings import FrozenSettings
from graphstep._run.overwritten_outputs import OverwrittenOutputs
from graphstep._run.variables import users_frames, variables_of

# Searching the program's variables takes milliseconds, so after a while it is left out of some replays.
FREE_SEARCH_SECONDS = 3.0
SEARCH_SHARE = 0.05

_start = time.monotonic()
_searched = 0.0


class ReplayWatch:
    def __init__(
        self,
        graph: object,
        dead_inputs: DeadInputs,
        outputs: list[torch.Tensor],
        file: events.CaptureFile,
        settings: FrozenSettings | None = None,
    ) -> None:
        self._file, self._settings = file, settings or FrozenSettings()
        self._dead_inputs = dead_inputs
        self._outputs = OverwrittenOutputs(graph, outputs, file)
        self._replays = 0

    def before_replay(self) -> None:
        global _searched
        self._replays += 1
        _native.watch_this_thread(False)
        with findings.leaving_the_program_alone("check this replay"):
            frames, now = findings.current_frames(), time.monotonic()
            self._dead_inputs.report_freed(frames)
            self._settings.report_changes(frames, self._file)
            # The first search says which variables were bound at capture.
            if self._replays <= 2 or _searched < FREE_SEARCH_SECONDS + SEARCH_SHARE * (now - _start):
                variables = variables_of(users_frames())
                self._dead_inputs.report_rebound(variables, frames)
                self._outputs.mark_new_references(variables, frames)
                _searched += time.monotonic() - now
            self._outputs.note_replay(frames)
