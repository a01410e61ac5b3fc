"""Recording the work that a call hands to another thread.

The caller waits until that work is done, so that the ops come in the same order in every run.
"""

import functools
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from graphstep import _native
from graphstep._guards import trace_events
from graphstep._guards.tracer import Tracer

# Work that runs no op for so long may be waiting for the caller, which therefore goes on.
IDLE_TIMEOUT_S = 1.0


class _Work:
    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function
        # Plain locks run no Python, which the tracer would see.
        self._may_begin, self._done = threading.Lock(), threading.Lock()
        self._may_begin.acquire()
        self._done.acquire()
        self._handover: _native.RecorderHandover | None = None
        tracer = getattr(trace_events.current_function(), "__self__", None)
        self._tracer = tracer if isinstance(tracer, Tracer) else None

    def __call__(self) -> Any:
        self._may_begin.acquire()
        try:
            return self._handover.run(self._traced) if self._handover else self._function()
        finally:
            self._done.release()

    def _traced(self) -> Any:
        return self._tracer.call_on_this_thread(self._function) if self._tracer else self._function()

    def start_and_wait(self, start: Callable[[], Any]) -> Any:
        try:
            started = _native.call_unrecorded(start, (), {})
            self._handover = _native.RecorderHandover()
        finally:
            self._may_begin.release()
        self._wait(self._handover)
        return started

    def _wait(self, handover: _native.RecorderHandover) -> None:
        try:
            ops, active_at = _native.recorded_ops(), time.monotonic()
            while not (is_done := self._done.acquire(timeout=0.02)):
                if handover.is_in_op() or _native.recorded_ops() != ops:
                    ops, active_at = _native.recorded_ops(), time.monotonic()
                elif time.monotonic() - active_at > IDLE_TIMEOUT_S:
                    break
        finally:
            handover.take_back()
        if not is_done:
            _native.note_unrecorded_ops("on a thread that went on beside the call")
            if self._tracer:
                self._tracer.give_up("a thread went on beside the call")


def _is_recording() -> bool:
    return _native.recording() and not _native.inside_custom_op()


def _recorded_start(start: Callable[..., None]) -> Callable[..., None]:
    def wrapper(thread: threading.Thread) -> None:
        if not _is_recording() or thread.ident is not None:
            return start(thread)
        work = vars(thread)["run"] = _Work(thread.run)
        try:
            work.start_and_wait(functools.partial(start, thread))
        finally:
            del vars(thread)["run"]

    return wrapper


def _recorded_submit(submit: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(pool: ThreadPoolExecutor, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not _is_recording():
            return submit(pool, function, *args, **kwargs)
        work = _Work(functools.partial(function, *args, **kwargs))
        return work.start_and_wait(functools.partial(submit, pool, work))

    return wrapper


WRAPPERS = [(threading.Thread, "start", _recorded_start), (ThreadPoolExecutor, "submit", _recorded_submit)]
