"""Streams and events for a device on which all work is done at once, in the order of its launch."""

import contextlib
import threading
import time
from typing import Any

import torch

from graphstep import _native


def note_wait(call: str) -> None:
    """Waiting is free here, but a capture does not allow it."""
    _native.note_transfer(True, call, None)


class _Current(threading.local):
    def __init__(self) -> None:
        self.streams: list[Stream] = []


_current = _Current()


class Event:
    def __init__(self, enable_timing: bool = False, *args: Any, **kwargs: Any) -> None:
        self._recorded = 0.0

    def record(self, stream: "Stream | None" = None) -> None:
        self._recorded = time.perf_counter()

    def wait(self, stream: "Stream | None" = None) -> None:
        pass

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        note_wait("Event.synchronize()")

    def elapsed_time(self, end_event: "Event") -> float:
        return 1000 * (end_event._recorded - self._recorded)


class Stream:
    device = torch.device("cuda", 0)
    device_index = cuda_stream = 0

    def __init__(self, device: Any = None, priority: int = 0, **kwargs: Any) -> None:
        self.priority = priority

    def __enter__(self) -> "Stream":
        _current.streams.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _current.streams.pop()

    def wait_stream(self, stream: "Stream") -> None:
        pass

    def wait_event(self, event: Event) -> None:
        pass

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        note_wait("Stream.synchronize()")

    def is_capturing(self) -> bool:
        return torch.cuda.is_current_stream_capturing()


_DEFAULT = Stream()


def default_stream(device: Any = None) -> Stream:
    return _DEFAULT


def current_stream(device: Any = None) -> Stream:
    return _current.streams[-1] if _current.streams else _DEFAULT


def set_stream(stream: Stream | None) -> None:
    _current.streams[-1:] = [stream or current_stream()]


def stream(stream: Stream | None) -> contextlib.AbstractContextManager[Any]:
    return stream or contextlib.nullcontext()
