"""The log of this process. The probes write events to it, and the rules in core/rules make the findings."""

import contextlib
import enum
import multiprocessing.util
import os
import weakref
from collections.abc import Iterator

import torch

from graphstep import _native
from graphstep._errors import text_of
from graphstep._run import messages

_REPORTED = "_graphstep_reported"

_first_process = os.getpid()
_by_process: dict[int, _native.ProcessLog] = {}


class CaptureCall(enum.IntEnum):
    """`CaptureCall::Kind` of core/log/event.h."""

    SEED, COMPILE = range(2)


class StateChange(enum.IntEnum):
    """`StateChanged::Kind` of core/log/event.h."""

    OPTIMIZER, MADE, CARRIED, SET_UP, REBOUND, MADE_BY_LOOKUP = range(6)


def current() -> _native.ProcessLog:
    """A forked process gets its own."""
    if (process := os.getpid()) not in _by_process:
        settings = messages.settings()
        log = _native.ProcessLog(
            settings["folder"],
            messages.INBOX,
            messages.file(),
            settings["log_limit_bytes"],
            settings["keep_replays"],
        )
        log.set_test(messages.test())
        _by_process[process] = log
        if process != _first_process:
            # A fork that `multiprocessing` has made leaves without running `atexit`.
            multiprocessing.util.Finalize(None, log.close, exitpriority=-100)
    return _by_process[process]


def follow_memory(tensor: torch.Tensor) -> int:
    """Returns the id of its allocation, and sees to it that the log will show when that is freed."""
    log, storage = current(), tensor.untyped_storage()
    # PyTorch's trace hooks report only what its CUDA caching allocator gives out.
    if not log.allocation_of(tensor) and storage.nbytes():
        log.host_allocation(storage.data_ptr(), storage.nbytes())
        follow_free(storage)
    return log.allocation_of(tensor)


def follow_free(host_storage: torch.UntypedStorage) -> None:
    weakref.finalize(host_storage, current().host_free, host_storage.data_ptr()).atexit = False  # type: ignore[misc]


def mark_reported(error: BaseException) -> None:
    """A capture or an event has this error already."""
    vars(error)[_REPORTED] = True


def is_reported(error: BaseException) -> bool:
    return _REPORTED in vars(error)


@contextlib.contextmanager
def optional(what: str) -> Iterator[None]:
    """For work that the verdict does not rest on: if that fails, the report warns and the program goes on."""
    try:
        yield
    except Exception as error:
        current().own_failure(f"graphstep could not {what}: {text_of(error) or type(error).__name__}")


def note_limit(message: str) -> None:
    current().unsupported(message, "This is a limit of graphstep, and no fault of the program.", None)


def note_unchecked(what: str, why: str) -> None:
    note_limit(f"graphstep could not {what}: {why}.")


@contextlib.contextmanager
def best_effort(what: str) -> Iterator[None]:
    """For graphstep's own work: if that fails, the verdict is `not-checked` and the program goes on."""
    try:
        yield
    except Exception as error:
        note_unchecked(what, f"its own code raised {type(error).__name__} ({text_of(error)})")
