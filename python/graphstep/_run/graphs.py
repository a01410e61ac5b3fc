"""Watching `torch.cuda.CUDAGraph`. The captures and replays are PyTorch's own, and go as they would have."""

import contextlib
import functools
import gc
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch

from graphstep import _compat, _native, _virtual_gpu
from graphstep._compat import cudagraph_trees
from graphstep._compiled import kernels
from graphstep._errors import text_of
from graphstep._frames import Frame
from graphstep._run import log, stacks
from graphstep._run.compiled_graphs import CompiledCapture
from graphstep._run.open_capture import OpenCapture
from graphstep._run.replays import WATCHED, WatchedGraph, watched_graph

Method = Callable[..., None]
Capture = OpenCapture | CompiledCapture

_PAUSED_COLLECTOR = "_graphstep_paused_collector"

# The graphs that are capturing, on any thread. The lock keeps a capture from beginning during a save.
_under_way, _lock = weakref.WeakSet[Any](), threading.RLock()
# Only one of them is recorded.
_open: Capture | None = None


def is_capturing() -> bool:
    return _open is not None


def _stop_recording() -> Capture | None:
    global _open
    capture, _open = _open, None
    if capture:
        capture.stop()
    return capture


def _log_overlap() -> None:
    log.current().unsupported(
        "This capture was not checked, since another was under way at the same time.",
        "To have them checked, make one capture at a time.",
        None,
    )


def _begin(original: Method, owner: Any, *args: Any, **kwargs: Any) -> None:
    global _open
    with _lock:
        original(owner, *args, **kwargs)
        _under_way.add(owner)
        vars(owner).pop(WATCHED, None)
        frames = stacks.current_frames()
        if cudagraph_trees.is_keeping_pool_alive(frames):
            return
        with log.best_effort("record this capture"):
            log.current().watch_gpu()
            graph = WatchedGraph(log.current().begin_capture(True, _virtual_gpu.is_active()))
            vars(owner)[WATCHED] = graph
            weakref.finalize(graph, log.current().destroy_graph, graph.id).atexit = False  # type: ignore[misc]
            if _open:
                _log_overlap()
            elif cudagraph_trees.is_recording(frames):
                _open = CompiledCapture(graph)
            else:
                _open = OpenCapture(graph)


def _end(original: Method, owner: Any) -> None:
    with _lock:
        _under_way.discard(owner)
        if (graph := watched_graph(owner)) is None or not log.current().is_open():
            return original(owner)
        log.current().stop_capturing(graph.id)
        capture = _stop_recording() if _open and _open.graph is graph else None
        if capture and _under_way:
            # Saving waits for the device, which would break the other capture.
            _log_overlap()
            capture = None
        error, failure = capture.recording.error_in_block() if capture else None, None
        try:
            return original(owner)
        except RuntimeError as raised:
            failure = raised
            raise
        finally:
            if capture:
                _save(capture, owner, error, failure)
            if not graph.has_ended:
                log.current().end_capture(graph.id, "", text_of(failure) if failure else "", False, [])


def _begin_without_collector(original: Method, owner: Any, *args: Any, **kwargs: Any) -> None:
    """Watching makes garbage, and collecting that could destroy an old graph, which breaks the capture."""
    if gc.isenabled():
        vars(owner)[_PAUSED_COLLECTOR] = True
        gc.disable()
    try:
        _begin(original, owner, *args, **kwargs)
    except BaseException:
        _resume_collector(owner)
        raise


def _end_and_resume_collector(original: Method, owner: Any) -> None:
    try:
        _end(original, owner)
    finally:
        _resume_collector(owner)


def _resume_collector(owner: Any) -> None:
    if vars(owner).pop(_PAUSED_COLLECTOR, False):
        gc.enable()


def _save(capture: Capture, owner: Any, error: BaseException | None, failure: RuntimeError | None) -> None:
    """`error` was raised by the captured code, and `failure` by the end of the capture."""
    if failure:
        log.mark_reported(failure)
    with log.best_effort("save this capture"):
        refusal = capture.finish(owner, error or failure)
        if failure and refusal and _virtual_gpu.is_active():
            # The error was deferred, so its traceback does not show the line.
            place = stacks.place_in([Frame(frame["file"], frame["line"], "") for frame in refusal["stack"]])
            failure.add_note(f"{stacks.short(place)}: {refusal['message']}")


def _replay(original: Method, owner: Any) -> None:
    if graph := watched_graph(owner):
        graph.before_replay()
    original(owner)
    kernels.report_bad_accesses()
    if graph:
        log.current().after_replay(graph.id)


def _reset(original: Method, owner: Any) -> None:
    vars(owner).pop(WATCHED, None)
    original(owner)


def _watch_gpu() -> None:
    # If this fails, so will any capture, which then says why.
    with contextlib.suppress(Exception):
        log.current().watch_gpu()


def _replace(name: str, replacement: Method) -> None:
    original = getattr(torch.cuda.CUDAGraph, name)
    # Its ops only pass on the generators' seeds and offsets.
    unlogged = functools.partial(_native.call_unlogged, original)

    @functools.wraps(original)
    def method(self: Any, *args: Any, **kwargs: Any) -> None:
        return replacement(unlogged, self, *args, **kwargs)

    setattr(torch.cuda.CUDAGraph, name, method)


def watch_graphs() -> None:
    _compat.when_cuda_starts(_watch_gpu)
    _replace("capture_begin", _begin_without_collector)
    _replace("capture_end", _end_and_resume_collector)
    _replace("replay", _replay)
    _replace("reset", _reset)


def end_open_capture(error: BaseException | None) -> None:
    """For a program that ends between `capture_begin` and `capture_end`."""
    if capture := _stop_recording():
        with log.best_effort("save a capture that was never ended"):
            capture.finish(
                None, error if isinstance(error, Exception) else RuntimeError("the capture was never ended")
            )
