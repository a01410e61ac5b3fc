"""Logs the calls of compiled functions, and what Dynamo and Inductor decide about them."""

import contextlib
import enum
import re
import sys
import threading
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, NamedTuple

import torch

from graphstep._compat import compiler, inductor
from graphstep._compiled import watch
from graphstep._errors import Raised, text_of
from graphstep._frames import Frame, owner_of
from graphstep._run import log, stacks
from graphstep._run.python_values import text_of_value

NO_FUNCTION = -1
_OVERWRITTEN = "that has been overwritten by a subsequent run"
_NOTHING_COMPILED = (
    "Dynamo traced none of its ops. It may pass over torch.nn's own modules, "
    "and a function whose first call has no op"
)


class Phase(enum.IntEnum):
    """`CompiledWork::Phase` of core/log/event.h."""

    RUNNING, CALL, BACKWARD, WARM_UP, COPYING_INPUTS = range(5)


class Decision(enum.IntEnum):
    """`CompileDecision::Kind` of core/log/event.h."""

    (
        SKIP,
        PARTITION,
        GRAPH_BREAK,
        RECOMPILE,
        RECOMPILE_LIMIT,
        RERECORDING,
        NEW_SHAPE,
        PENDING_BACKWARD,
        UNLISTED_SIZE,
    ) = range(9)


class Region(NamedTuple):
    """What Dynamo compiles at once: a function, or a part of it between graph breaks."""

    function: int = NO_FUNCTION
    start: Frame | None = None
    follows_break: bool = False

    @property
    def title(self) -> str:
        if self.start is None or owner_of(self.start.file) != "user":
            return names[self.function] if self.function != NO_FUNCTION else "A compiled region"
        where = "after the graph break" if self.follows_break else "that begins"
        return f"The region of {self.start.function} {where} on line {self.start.line}"


class _Thread(threading.local):
    function, phase = NO_FUNCTION, Phase.RUNNING
    # That of the compiled graph which is running.
    region: Region | None = None
    # The function that was running when a compilation began.
    compiled_for = NO_FUNCTION
    # The log's number for the stack of the outermost compiled call.
    call_stack: int | None = None
    # How often it has run a graph that Dynamo has traced.
    graph_calls = 0


_thread = _Thread()
_functions: dict[compiler.CompiledCall, int] = {}
names: list[str] = []
# By function, the stack of its first call and then its definition.
_definitions: dict[int, list[Frame]] = {}
# The functions that have run a graph which Dynamo traced, or that have been reported for running none.
_compiled_functions: set[compiler.CompiledCall] = set()
# By Dynamo's number for a frame.
_regions: dict[int | None, Region] = {}
# By the `id` of a compiled graph, which Inductor may pickle and so cannot hold it.
_graph_regions: dict[int, Region] = {}


def _region_of(code: CodeType | None) -> Region:
    function = _thread.function if _thread.function != NO_FUNCTION else _thread.compiled_for
    return Region(function, *compiler.start_of(code)) if code else Region(function)


def current_region() -> Region:
    """The one that is being compiled or run."""
    if (frame := compiler.compiled_frame_id()) is None or _thread.region:
        return _thread.region or _region_of(None)
    region = _region_of(compiler.traced_code())
    if region.function != NO_FUNCTION and region.start:
        _regions[frame] = region
    return _regions.get(frame, region)


@contextlib.contextmanager
def working(phase: Phase, function: int | None = None) -> Iterator[None]:
    """Meanwhile this thread's launches are that function's, by default the one that is running."""
    outer = _thread.function, _thread.phase
    _thread.function = _thread.function if function is None else function
    _thread.phase = Phase.RUNNING if phase in (Phase.CALL, Phase.BACKWARD) else phase
    # It would be graphstep's doing that those ran outside graphs.
    counts = not watch.is_checking()
    log.current().compiled_work(_thread.function if counts else NO_FUNCTION, phase)
    try:
        yield
    finally:
        _thread.function, _thread.phase = outer
        log.current().compiled_work(outer[0] if counts else NO_FUNCTION, outer[1])


@contextlib.contextmanager
def running(region: Region, is_backward: bool) -> Iterator[None]:
    """A region's code may serve several functions, and its backward pass runs outside them."""
    if _thread.function != NO_FUNCTION:
        region = region._replace(function=_thread.function)
    outer, _thread.region = _thread.region, region
    try:
        with working(Phase.BACKWARD if is_backward else Phase.RUNNING, region.function):
            yield
    finally:
        _thread.region = outer


def decide(
    kind: Decision,
    reason: str,
    frames: list[Frame] | None = None,
    *,
    region: Region | None = None,
    title: str = "",
    for_lack_of_gpu: bool = False,
) -> None:
    """`frames` lead on from the program's call, into the compiled code."""
    with log.best_effort("log what torch.compile has decided"):
        region = region or current_region()
        stack = [*compiler.up_to_compiled_call(stacks.current_frames()), *(frames or ())]
        if all(owner_of(frame.file) != "user" for frame in stack):
            # As on autograd's thread.
            stack = _definitions.get(region.function, stack)
        log.current().compile_decision(
            region.function, kind, title or region.title, reason, for_lack_of_gpu, stack
        )


def call_stack() -> int:
    """Where the program has called the compiled code that is running, or its backward pass."""
    return log.current().current_stack() if _thread.call_stack is None else _thread.call_stack


def _note_untraced(call: compiler.CompiledCall) -> None:
    if compiler.has_default_stance():
        _compiled_functions.add(call)
        decide(Decision.SKIP, _NOTHING_COMPILED)


@contextlib.contextmanager
def _call(call: compiler.CompiledCall) -> Iterator[None]:
    if call not in _functions:
        _functions[call] = len(names)
        names.append(call.name)
        frames = stacks.current_frames()
        if call.code and owner_of(call.code.co_filename) == "user":
            frames.append(compiler.start_of(call.code)[0])
        _definitions[_functions[call]] = frames
        log.current().compiled_function(_functions[call], call.name, call.wants_graphs, frames)
    outer, _thread.call_stack = _thread.call_stack, call_stack()
    graph_calls = _thread.graph_calls
    try:
        with working(Phase.CALL, _functions[call]):
            yield
            if _thread.graph_calls > graph_calls:
                _compiled_functions.add(call)
            elif call.wants_graphs and call not in _compiled_functions and sys.exc_info()[1] is None:
                _note_untraced(call)
    finally:
        _thread.call_stack = outer
        explain_error(sys.exc_info()[1])


def explain_error(error: BaseException | None) -> None:
    """PyTorch's error for an overwritten output does not name the call that overwrote it."""
    if isinstance(error, Exception) and _OVERWRITTEN in text_of(error):
        stack = compiler.up_to_compiled_call([*stacks.current_frames(), *Raised.of(error).stack])
        if log.current().explain_overwritten_output(stack):
            log.mark_reported(error)


def _call_graph(graph: Any, inputs: list[Any]) -> contextlib.AbstractContextManager[None]:
    is_backward = inductor.is_backward(graph)
    tensors = [value for value in inputs if isinstance(value, torch.Tensor)]
    log.current().use_compiled_outputs(tensors, is_backward, False)
    return running(_graph_regions.get(id(graph), Region()), is_backward)


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    outer = _thread.compiled_for, _thread.region
    _thread.compiled_for, _thread.region = _thread.function, None
    try:
        yield
    finally:
        _thread.compiled_for, _thread.region = outer


def _note_compiled(graph: Any) -> None:
    _graph_regions[id(graph)] = current_region()


def _note_skip(skip: inductor.Skip) -> None:
    start = current_region().start
    frames = [*([start] if start else ()), *skip.frames]
    kind = Decision.PARTITION if skip.is_partial else Decision.SKIP
    decide(kind, skip.reason, frames, for_lack_of_gpu=skip.for_lack_of_gpu)


def _note_recompile(code: CodeType, guard: str, limit: int | None) -> None:
    region = _region_of(code)
    guard = re.sub(r"""(?<=== )(['"])(.*)\1""", lambda text: text_of_value(text[2]), guard)
    frames = [region.start] if region.start and region.follows_break else []
    if limit is None:
        decide(Decision.RECOMPILE, guard, frames, region=region)
    else:
        decide(
            Decision.RECOMPILE_LIMIT,
            f"it was compiled {limit} times, and then this guard failed: {guard}",
            frames,
            region=region,
        )


def _count_graph_call() -> None:
    _thread.graph_calls += 1


def _counter_for(graph: torch.fx.Graph) -> Callable[[], None] | None:
    is_wanted = any(
        call.wants_graphs and number == _thread.compiled_for for call, number in _functions.items()
    )
    return _count_graph_call if is_wanted else None


def install() -> None:
    compiler.before_graph_calls(_counter_for)
    watch.around_call.append(_call)
    watch.around_graph.append(_call_graph)
    watch.around_compiling.append(_compiling)
    inductor.on_skips(_note_skip, _note_compiled)
    compiler.on_graph_breaks(lambda reason, frames: decide(Decision.GRAPH_BREAK, reason, frames))
    compiler.on_recompiles(_note_recompile)
