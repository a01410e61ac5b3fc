"""A process that has joined a job: its log, its capture, and where it is while it makes no collective."""

import contextlib
import json
import os
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable
from typing import Any

from graphstep import _native, _program
from graphstep._distributed import groups, membership
from graphstep._frames import Frame, owner_of
from graphstep._run import events, findings, graphs
from graphstep._run.steps import Steps

LOOK_INTERVAL_S = 0.5
# Ranks wait for each other all the time, and saving a step takes a while.
WAIT_BEFORE_SAVING_S = 2


class Rank(groups.Listener):
    """Nothing happens until the process joins a group."""

    def __init__(self, records_steps: bool, on_join: Callable[[], None]) -> None:
        self._records_steps, self._on_join = records_steps, on_join
        self._file = ""
        self._steps: Steps | None = None
        self._left = threading.Event()
        self._watcher: threading.Thread | None = None
        _program.before_recording.append(self._make_way)
        os.register_at_fork(after_in_child=self._disown)

    @property
    def has_joined(self) -> bool:
        return bool(self._file)

    def _log(self, **fields: Any) -> None:
        events.append_line(self._file, fields)

    def variables_supplied(self) -> None:
        events.tell("variables-supplied")

    def joined(self) -> None:
        member, is_new = membership.current(), not self._file
        self._file = self._file or os.path.join(events.INBOX, uuid.uuid4().hex)
        self._log(member=member)
        if is_new:
            events.member = member
            events.tell("joined", log=os.path.basename(self._file), process=os.getpid(), member=member)
            membership.journal = _native.RankJournal(self._file)
            self._on_join()
        if is_new or (self._steps and not self._steps.has_begun):
            self._steps = Steps(self._log, self._records_steps)
        self._left = threading.Event()
        self._watcher = threading.Thread(target=self._watch, args=[threading.get_ident()], daemon=True)
        self._watcher.start()

    def leaving(self) -> None:
        self.finish(sys.exc_info()[1])

    def finish(self, error: BaseException | None) -> None:
        if not self._file:
            return
        has_failed = isinstance(error, Exception | KeyboardInterrupt) or bool(getattr(error, "code", None))
        self._log(ending={"kind": "exception" if has_failed else "exit", "time_ns": time.time_ns()})
        self._left.set()
        if self._watcher:
            self._watcher.join()
        if self._steps:
            self._steps.stop(error)
        _native.forget_latest_collective()

    def _make_way(self, program: _program.Program) -> None:
        if self._steps:
            self._steps.make_way_for(program)

    def _disown(self) -> None:
        if self._file:
            if self._steps:
                self._steps.disown()
            self._file, self._watcher, membership.journal, events.member = "", None, None, {}
            membership.watch_collectives()

    def _watch(self, thread: int) -> None:
        calls, seconds, is_saved = -1, 0.0, False
        while not self._left.wait(LOOK_INTERVAL_S) and membership.journal:
            # Counted in looks, so that time does not pass while the job is suspended.
            seconds += LOOK_INTERVAL_S
            if calls != membership.journal.calls():
                calls, seconds, is_saved = membership.journal.calls(), 0, False
            with contextlib.suppress(OSError):
                waiting = self._write_pause(thread, calls, seconds)
                if waiting and seconds >= WAIT_BEFORE_SAVING_S and not is_saved and self._steps:
                    is_saved = True
                    with findings.leaving_the_program_alone("save a step", "warning"):
                        self._steps.save_if_waiting()

    def _write_pause(self, thread: int, calls: int, seconds: float) -> bool:
        path = self._file + ".pause"
        if seconds == 0:
            os.remove(path)
            return False
        running = traceback.walk_stack(frame) if (frame := sys._current_frames().get(thread)) else ()
        frames = [Frame(step.f_code.co_filename, line or 0, step.f_code.co_name) for step, line in running]
        # Asking NCCL would spoil a graph's capture.
        pending = False if graphs.is_capturing() else _native.collective_is_pending()
        pause = {
            "calls": calls,
            "seconds": seconds,
            "waiting": pending is True,
            "may_be_waiting": pending is None,
            "in_debugger": any(owner_of(step.file) == "debugger" or "pydevd" in step.file for step in frames),
            "stack": findings.stack_from(reversed(frames)),
        }
        with open(path + "-new", "w", encoding="utf-8", errors="replace") as file:
            json.dump(pause, file, ensure_ascii=False)
        os.replace(path + "-new", path)
        return pending is True
