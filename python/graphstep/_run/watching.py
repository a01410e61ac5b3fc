"""Putting every probe into the program's PyTorch."""

import atexit
import multiprocessing.process
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch

from graphstep import _virtual_gpu
from graphstep._compiled import watch
from graphstep._distributed.groups import Groups
from graphstep._errors import Raised
from graphstep._run import (
    compiled,
    compiled_graphs,
    device_calls,
    graphs,
    log,
    messages,
    nimble,
    virtual_limits,
)
from graphstep._run.call_counts import CallCounts
from graphstep._run.chosen_calls import ChosenCalls
from graphstep._run.chosen_function import ChosenFunction
from graphstep._run.chosen_module import ChosenModule
from graphstep._run.ranks import Rank

# How launchers tell of a rank's failure, which mostly has a finding already.
_LAUNCHERS_ERRORS = (
    "ChildFailedError",
    "ProcessRaisedException",
    "ProcessExitedException",
    "SignalException",
)
_unfinished: list[Callable[[BaseException | None], None]] = []


def start() -> None:
    settings = messages.settings()
    messages.tell("started")
    log.current()
    if _virtual_gpu.is_active():
        _virtual_gpu.install()
        virtual_limits.watch()
    graphs.watch_graphs()
    device_calls.watch()
    vars(torch.cuda).setdefault("Nimble", nimble.Nimble)
    watch.install(in_own_process=True)
    compiled.install()
    compiled_graphs.install()
    chosen: list[ChosenCalls] = [
        kind() for key, kind in (("module", ChosenModule), ("function", ChosenFunction)) if settings[key]
    ]
    counts = None if chosen else CallCounts()

    def follow_into_rank() -> None:
        for calls in chosen:
            calls.follow_into_rank()
        if counts:
            counts.stop()

    rank = Rank(records_steps=not chosen, on_join=follow_into_rank)
    if torch.distributed.is_available():
        Groups(settings["world_size"], settings["rank"], _virtual_gpu.is_active(), rank)
    _finish_ranks_in_children(chosen, rank)

    def finish(error: BaseException | None) -> None:
        if counts:
            counts.tell()
        _finish(chosen, rank, error)

    _unfinished.append(finish)
    atexit.register(lambda: finish_now(getattr(sys, "last_value", None)))


def finish_now(error: BaseException | None = None) -> None:
    """Ends the watching, once. `error` is what the program has ended with."""
    if _unfinished:
        _unfinished.pop()(error)


def _finish_ranks_in_children(chosen: list[ChosenCalls], rank: Rank) -> None:
    """A child of `multiprocessing` has its exception caught, and may leave without running `atexit`."""
    process = multiprocessing.process.BaseProcess
    original = process.run

    def run(self: Any) -> None:
        error = None
        try:
            original(self)
        except BaseException as raised:
            # torch.multiprocessing.spawn turns an exception into an exit status.
            error = (raised.__context__ if isinstance(raised, SystemExit) and raised.code else None) or raised
            raise
        finally:
            compiled.explain_error(error)
            if rank.has_joined:
                _finish(chosen, rank, error)

    process.run = run  # type: ignore[method-assign]


def _finish(chosen: list[ChosenCalls], rank: Rank, error: BaseException | None) -> None:
    # A second Ctrl+C must not lose what the first has left to save.
    is_main = threading.current_thread() is threading.main_thread()
    handler: Any = signal.signal(signal.SIGINT, signal.SIG_IGN) if is_main else None
    graphs.end_open_capture(error)
    rank.finish(error)
    for calls in chosen:
        calls.finish()
    virtual_limits.log_limits(error)
    compiled.explain_error(error)
    if isinstance(error, Exception) and not log.is_reported(error):
        raised = Raised.of(error)
        rank_number = messages.member["rank"] if messages.member.get("world_size", 1) > 1 else -1
        is_from_launcher = type(error).__name__ in _LAUNCHERS_ERRORS
        log.current().uncaught_exception(
            raised.type, raised.message, rank_number, is_from_launcher, raised.stack
        )
        log.mark_reported(error)
    log.current().close()
    if handler is not None:
        signal.signal(signal.SIGINT, handler)
