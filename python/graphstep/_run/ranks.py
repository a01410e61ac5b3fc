"""A process that has joined a job: its log, its capture, and where it is while it makes no collective."""

import os
import sys
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

from graphstep import _native, _program
from graphstep._distributed import groups, membership
from graphstep._run import log, messages
from graphstep._run.pauses import LOOK_INTERVAL_S, Pauses, show_waits
from graphstep._run.steps import Steps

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
        messages.append_line(self._file, fields)

    def variables_supplied(self) -> None:
        messages.tell("variables-supplied")

    def joined(self) -> None:
        member = membership.current()
        is_new = any(member[field] != messages.member.get(field) for field in ("rank", "world_size"))
        if is_new:
            if not self._file:
                self._on_join()
            self._close_rank_log()
            self._file, messages.member = os.path.join(messages.INBOX, uuid.uuid4().hex), member
        self._log(member=member)
        if is_new:
            messages.tell("joined", log=os.path.basename(self._file), process=os.getpid(), member=member)
            membership.rank_log = _native.RankLogWriter(self._file)
            show_waits()
        if is_new or (self._steps and not self._steps.has_begun):
            self._steps = Steps(self._log, self._records_steps)
        self._left = threading.Event()
        self._watcher = threading.Thread(target=self._watch, args=[threading.get_ident()], daemon=True)
        self._watcher.start()

    def leaving(self) -> None:
        """Only the process's end shows whether an exception that is being handled is a failure."""
        self.finish(None, suspected=sys.exc_info()[1])

    def finish(self, error: BaseException | None, suspected: BaseException | None = None) -> None:
        if not self._file:
            return
        cause = error or suspected
        has_failed = isinstance(cause, Exception | KeyboardInterrupt) or bool(getattr(cause, "code", None))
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
            self._file, self._watcher, messages.member = "", None, {}
            self._close_rank_log()

    def _close_rank_log(self) -> None:
        membership.rank_log = None
        membership.watch_collectives()

    def _watch(self, thread: int) -> None:
        pauses, is_saved = Pauses(thread, self._file + ".pause"), False
        while not self._left.wait(LOOK_INTERVAL_S) and membership.rank_log:
            is_long = pauses.look(membership.rank_log.calls()) >= WAIT_BEFORE_SAVING_S
            if is_long and not is_saved and self._steps:
                with log.optional("save a step"):
                    self._steps.save_if_waiting()
            is_saved = is_long
