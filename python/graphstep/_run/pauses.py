"""Where a rank is while it begins no collective, and whether it is waiting for one."""

import contextlib
import functools
import json
import os
import sys
from types import FrameType
from typing import Any

import torch

from graphstep import _compat, _native
from graphstep._frames import owner_of
from graphstep._run import graphs, stacks

LOOK_INTERVAL_S = 0.5
# Where PyTorch's own C++ waits for collectives.
_WAITING_PLACES = ("torch.distributed", "torch.autograd", "torch.nn.parallel", "torch.futures")


@functools.cache
def show_waits() -> None:
    """Gives a wait a frame, by which another thread can tell it from work that overlaps a collective."""
    work: Any = _compat.c10d().Work
    original = work.wait

    def wait(*args: Any, **kwargs: Any) -> Any:
        return original(*args, **kwargs)

    work.wait = wait


def _is_waiting(frame: FrameType) -> bool | None:
    """None if the back end does not say."""
    if frame.f_globals is globals():
        return True
    # A GPU's host waits at any line that reads a value. Asking NCCL would spoil a graph's capture.
    may_wait = torch.cuda.is_initialized() or str(frame.f_globals.get("__name__")).startswith(_WAITING_PLACES)
    return _native.collective_is_pending() if may_wait and not graphs.is_capturing() else False


class Pauses:
    """Time is counted in looks, so that none passes while the job is suspended."""

    def __init__(self, thread: int, file: str) -> None:
        self._thread, self._file = thread, file
        self._calls, self._position = -1, (0, 0)
        self._quiet_s = self._still_s = 0.0

    def look(self, calls: int) -> float:
        """Tells the command, and returns for how long the thread has been waiting."""
        frame = sys._current_frames().get(self._thread)
        position = (id(frame.f_code), frame.f_lasti) if frame else (0, 0)
        self._quiet_s = self._quiet_s + LOOK_INTERVAL_S if calls == self._calls else 0
        self._still_s = self._still_s + LOOK_INTERVAL_S if self._quiet_s and position == self._position else 0
        self._calls, self._position = calls, position
        waiting = _is_waiting(frame) if frame and self._still_s else False
        with contextlib.suppress(OSError):
            if frame and self._quiet_s:
                self._write(frame, waiting)
            else:
                os.remove(self._file)
        return self._still_s if waiting else 0

    def _write(self, frame: FrameType, waiting: bool | None) -> None:
        frames = stacks.frames_of(frame)
        pause = {
            "calls": self._calls,
            "seconds": self._quiet_s if waiting is False else self._still_s,
            "waiting": waiting is True,
            "may_be_waiting": waiting is None,
            "in_debugger": any(owner_of(step.file) == "debugger" or "pydevd" in step.file for step in frames),
            "stack": stacks.stack_from(frames),
        }
        with open(self._file + "-new", "w", encoding="utf-8", errors="replace") as file:
            json.dump(pause, file, ensure_ascii=False)
        os.replace(self._file + "-new", self._file)
