"""The hooks that `check`, `run` and `prepare` all need for compiled code."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from graphstep import _native, _patches
from graphstep._compat import compiler, cudagraph_trees, hooks, inductor, triton
from graphstep._compiled import eager_forms, generated_code, host_transfers, kernels, triton_launches

PROGRESS_INTERVAL_S = 10

# Each is entered around a compiled function's call, around a compiled graph's, or around a compilation.
around_call: list[Callable[[compiler.CompiledCall], AbstractContextManager[None]]] = []
around_graph: list[Callable[[Any, list[Any]], AbstractContextManager[None]]] = []
around_compiling: list[Callable[[], AbstractContextManager[None]]] = []
# Each may replace a function that runs in cudagraph trees.
graphed_function_wrappers: list[Callable[[cudagraph_trees.Run, bool], cudagraph_trees.Run]] = []
# If one of these returns true, the compiled call that is beginning runs eagerly.
wants_eager_call: list[Callable[[], bool]] = []


class _Thread(threading.local):
    is_compiling = False
    # A check makes the calls, and must see every launch of each.
    is_checking = False
    call_depth = 0


_thread = _Thread()
_shows_progress = False


@contextlib.contextmanager
def _setting(name: str, value: Any) -> Iterator[None]:
    earlier = getattr(_thread, name)
    setattr(_thread, name, value)
    try:
        yield
    finally:
        setattr(_thread, name, earlier)


def checking() -> AbstractContextManager[None]:
    """Meanwhile, compiled code launches its kernels itself, and replays no graph of its own."""
    return _setting("is_checking", True)


def is_checking() -> bool:
    return _thread.is_checking


def is_in_compiled_call() -> bool:
    return _thread.call_depth > 0


def _note_missing_hooks() -> None:
    for name in hooks.all_missing():
        kernels.note_unseen(
            f"This release of PyTorch or Triton lacks {name}, so compiled code was not fully seen."
        )


def _note_static_launch() -> None:
    kernels.note_unseen(
        "This kernel was compiled outside torch.compile for Inductor's static launcher, so it was not seen."
    )


def _enter_call(describe: Callable[[], compiler.CompiledCall], exits: ExitStack) -> bool:
    if _thread.is_compiling or not (kernels.are_watched() or _thread.is_checking):
        return True
    exits.enter_context(_setting("call_depth", _thread.call_depth + 1))
    if any(wants() for wants in wants_eager_call):
        return False
    exits.callback(_note_missing_hooks)
    exits.enter_context(_patches.stock_pytorch())
    # The recorder's dispatch key is part of Dynamo's guards, so it is on in every call, recorded or not.
    exits.callback(_native.intercept_this_thread, _native.intercept_this_thread(True))
    for context in around_call:
        exits.enter_context(context(describe()))
    return True


@contextlib.contextmanager
def _showing_progress() -> Iterator[None]:
    done, began = threading.Event(), time.monotonic()

    def show() -> None:
        while not done.wait(PROGRESS_INTERVAL_S):
            text = f"graphstep: torch.compile has been compiling for {time.monotonic() - began:.0f} s\n"
            with contextlib.suppress(OSError):
                os.write(2, text.encode())

    threading.Thread(target=show, name="graphstep progress", daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    with ExitStack() as contexts:
        if not _thread.is_compiling and (kernels.are_watched() or _shows_progress):
            for context in around_compiling:
                contexts.enter_context(context())
            contexts.enter_context(_setting("is_compiling", True))
            contexts.enter_context(_native.Unwatched())
            contexts.enter_context(_patches.stock_pytorch())
            contexts.enter_context(inductor.settings_for_watching())
            contexts.enter_context(_showing_progress() if _shows_progress else contextlib.nullcontext())
        yield


def _call_graph(graph: Any, inputs: list[Any], run: Callable[[], Any]) -> Any:
    if _thread.is_compiling or not kernels.are_watched():
        return run()
    _note_missing_hooks()
    generated_code.adopt(graph)
    with ExitStack() as contexts:
        for context in around_graph:
            contexts.enter_context(context(graph, inputs))
        return run()


def _wrap_graphed(
    graphed: cudagraph_trees.Run, plain: cudagraph_trees.Run, is_backward: bool
) -> cudagraph_trees.Run:
    for wrap in graphed_function_wrappers:
        graphed = wrap(graphed, is_backward)
    return lambda inputs: (plain if _thread.is_checking else graphed)(inputs)


def _eager_forms(source: str, buffers: Any) -> dict[int, str]:
    """Only the comparison with eager needs them, and that says which kernels it could not test."""
    try:
        return eager_forms.by_line(source, buffers) if _thread.is_compiling else {}
    except Exception:
        return {}


@functools.cache
def _install_hooks() -> None:
    if inductor.has_loaded_triton_kernels():
        # Their launchers are out of reach.
        compiler.forget_compiled_code()
    triton.replace_launchers(triton_launches.Launcher)
    compiler.around_compiled_calls(_enter_call)
    compiler.around_compiling(_compiling)
    compiler.before_graph_calls(host_transfers.before_each_call)
    inductor.adapt_launchers(_note_static_launch)
    inductor.around_tuning(_native.Unwatched)
    inductor.around_graph_calls(_call_graph)
    inductor.cache_by_line(lambda: _thread.is_compiling)
    inductor.keep_notes(_eager_forms)
    cudagraph_trees.around_functions(_wrap_graphed)


def install(in_own_process: bool = False) -> None:
    """In the user's own process, the hooks do nothing outside a recorded call."""
    global _shows_progress
    _shows_progress |= in_own_process
    _install_hooks()
