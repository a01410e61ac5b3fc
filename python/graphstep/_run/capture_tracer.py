"""Follows the Python code of a program's capture, as `prepare` follows a call, to see what it reads."""

import bdb
import contextlib
import functools
import inspect
import itertools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from graphstep import _compat
from graphstep._guards import trace_events
from graphstep._guards.frame_tracer import FrameTracer
from graphstep._guards.places import Places
from graphstep._guards.random_draws import RandomDraws
from graphstep._guards.reads import Read
from graphstep._guards.tracer import Tracer
from graphstep._run import log
from graphstep._run.capture_reads import CaptureReads, HeldTensors, without_tensors
from graphstep._run.variables import Locals, running_frames

FOLLOW_PYTHON = "see which Python values this capture reads"


class _HostCalls(RandomDraws):
    """Besides random draws, it notes seeding, and a batch that is taken from an iterator."""

    def __init__(self, tracer: "CaptureTracer", graph: int) -> None:
        super().__init__(tracer.reads)
        self._tracer, self._graph = tracer, graph

    def watch_call(self, function: Any, name: str, arguments: list[Any]) -> Callable[[Any], int]:
        first = arguments[0] if arguments else None
        seeds = (
            name in ("manual_seed", "seed") and type(first) is torch.Generator and first.device.type == "cuda"
        )
        if seeds or (function is torch.cuda.set_rng_state and self._reads.existed(first)):
            log.current().capture_call(self._graph, log.CaptureCall.SEED)
        if name == "next" and self._reads.existed(first) and type(first) is not itertools.repeat:
            return functools.partial(self._note_item, f"next({self._reads.name_of(first)})")
        return super().watch_call(function, name, arguments)

    def _note_item(self, name: str, item: Any) -> int:
        if type(without_tensors(item)) is HeldTensors:
            self._tracer.operands.add(self._reads.note_source(name), self._tracer.frames[-1].place)
        return 0


def _is_debugger(trace: Any) -> bool:
    owner = getattr(trace, "__self__", trace)
    return isinstance(owner, bdb.Bdb) or "pydevd" in type(owner).__module__


class CaptureTracer(Tracer):
    reads: CaptureReads
    none_tests: Places

    def __init__(self, graph: int) -> None:
        reads = CaptureReads(lambda: self.frames[-1].place() if self.frames else None)
        super().__init__(None, [], skips_breakpoints=False, reads=reads)
        self.draws = _HostCalls(self, graph)
        self.none_tests = Places()
        # Those of the functions that were running when the capture began.
        self.parameters: list[Read] = []
        # An optimizer's settings have a probe of their own.
        self.skipped_with_callees += _compat.OPTIMIZER_FILES
        self._stop = contextlib.ExitStack()

    def start(self, frames: list[FrameType]) -> None:
        """`frames` are running, outermost first, and may go on to run the captured code."""
        if _is_debugger(sys.gettrace()):
            self.gap = "a debugger is stepping through it"
            return
        followed = [self._follow(frame) for frame in frames]
        self._stop.enter_context(self.tracing())
        earlier = {id(frame): (frame.f_trace, frame.f_trace_lines) for frame in frames}
        self._stop.callback(self._let_go, earlier)
        for frame, tracer in zip(frames, followed, strict=True):
            frame.f_trace, frame.f_trace_lines = tracer.on_event, False
            trace_events.trace_instructions(frame)

    def start_in_compiled_code(self) -> None:
        """Only the custom ops that it calls are followed."""
        self.is_skipping = self.is_in_compiled_code = True
        self.start([])

    def stop(self) -> None:
        self._stop.close()

    def release(self) -> None:
        """Lets go of the program's objects now, and not when Python next collects cycles."""
        for holder in (self.reads, self.repeated_calls, self.draws, self):
            vars(holder).clear()

    def _follow(self, frame: FrameType) -> FrameTracer:
        code, sources = frame.f_code, {}
        if code.co_flags & inspect.CO_OPTIMIZED:
            variables, (named, rest, keywords) = Locals(frame), inspect.getargs(code)
            parameters = {*named, rest, keywords}
            for name, cell in variables.cells.items():
                self.reads.add_existing(cell, name)
            for name, value in variables.values.items():
                self.reads.add_existing(value, name)
                if name not in variables.cells:
                    sources[name] = self.reads.local(code, name, value)
                    self.parameters += self.reads.all[-1:] * (name in parameters)
        self.frames.append(FrameTracer(self, frame))
        self.frames[-1].join_running(frame, sources)
        return self.frames[-1]

    def _let_go(self, earlier: dict[int, tuple[Any, bool]]) -> None:
        for frame in running_frames():
            if isinstance(getattr(frame.f_trace, "__self__", None), FrameTracer):
                frame.f_trace, frame.f_trace_lines = earlier.get(id(frame), (None, True))
                frame.f_trace_opcodes = False
