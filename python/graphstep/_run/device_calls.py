"""Logs the calls that bear on a GPU's memory or order, and that are neither ops nor reported by PyTorch."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from graphstep import _compat, _native
from graphstep._frames import Frame, owner_of
from graphstep._run import log

Method = Callable[..., Any]


def _reading(original: Method, is_numpy: bool) -> Method:
    def read(self: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_compiling():
            # Pinning starts CUDA without a word to Python.
            if is_numpy and not torch.cuda.is_initialized() and _native.call_unlogged(self.is_pinned):
                with contextlib.suppress(Exception):
                    log.current().watch_gpu()
            _native.note_host_read(self, is_numpy)
        return original(self, *args, **kwargs)

    return read


def _taking_address(original: Method) -> Method:
    def data_ptr(self: torch.Tensor) -> Any:
        if not torch.compiler.is_compiling():
            caller = sys._getframe(1).f_code.co_filename
            # These two only compare addresses.
            if caller != torch.cuda.graphs.__file__ and owner_of(caller) != "graphstep":
                _native.note_address_taken(self)
        return original(self)

    return data_ptr


def _querying(original: Method, note_done: Callable[[Any], None]) -> Method:
    def query(self: Any) -> Any:
        try:
            is_done = original(self)
        except RuntimeError as error:
            _native.note_cuda_error(str(error))
            raise
        if is_done:
            note_done(self)
        return is_done

    return query


def _running_backward(original: Method) -> Method:
    frame = Frame(original.__code__.co_filename, original.__code__.co_firstlineno, original.__name__)

    def run_backward(*args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_compiling() and log.current().is_open() and not _compat.is_in_backward():
            log.current().begin_backward(frame)
        return original(*args, **kwargs)

    return run_backward


def _wrap(owner: Any, name: str, wrap: Callable[..., Method], *arguments: Any) -> None:
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(wrap(original, *arguments)))


def watch() -> None:
    _wrap(torch.Tensor, "tolist", _reading, False)
    _wrap(torch.Tensor, "numpy", _reading, True)
    _wrap(torch.Tensor, "data_ptr", _taking_address)
    _wrap(torch.cuda.Event, "query", _querying, lambda event: _native.note_event_done(event.cuda_event))
    _wrap(torch.cuda.Stream, "query", _querying, lambda stream: _native.note_stream_done(stream.cuda_stream))
    query = _querying(torch.Event.query, lambda event: _native.note_event_done(event.event_id))
    _compat.set_method_of_c_class(torch.Event, "query", query)
    _wrap(torch.autograd, _compat.RUN_BACKWARD, _running_backward)
