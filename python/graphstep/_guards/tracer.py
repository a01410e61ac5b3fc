"""Following a call through its frames, to see what it reads and what each value goes on to decide."""

import contextlib
import logging
import os
import random
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from concurrent import futures
from types import CodeType, FrameType
from typing import Any

import torch

from graphstep import _compat, _native
from graphstep._compat import compiler
from graphstep._frames import owner_of
from graphstep._guards import repeated_calls, trace_events
from graphstep._guards.frame_tracer import FrameTracer, TracedCode
from graphstep._guards.places import Places
from graphstep._guards.random_draws import RandomDraws
from graphstep._guards.reads import Reads
from graphstep._slots import Slot, own_attributes

# What happens in these makes no difference to the call, nor does what they call.
_SKIPPED_WITH_CALLEES = (
    "<frozen importlib",
    os.path.dirname(logging.__file__) + "/",
    warnings.formatwarning.__code__.co_filename,
    random.__file__,
    threading.__file__,
    os.path.dirname(futures.__file__) + "/",
    f"{_compat.TORCH_FOLDER}/autograd/profiler",
    f"{_compat.TORCH_FOLDER}/profiler/",
    *_compat.COMPILER_FILES,
)


def _is_dynamos(code: CodeType) -> bool:
    """It only passes a call on. A compiled module's is rewritten, and has guards."""
    file = code.co_filename
    return file.startswith(_compat.DYNAMO_FOLDER) and not (
        file.startswith(_compat.COMPILER_FILES) or compiler.is_rewritten(code)
    )


class Tracer:
    def __init__(
        self, model: Any, existing: list[Slot], skips_breakpoints: bool, reads: Reads | None = None
    ) -> None:
        self.skips_breakpoints, self.met_debugger = skips_breakpoints, False
        self.reads = reads or Reads()
        self.skipped_with_callees: tuple[str, ...] = _SKIPPED_WITH_CALLEES
        self.repeated_calls = repeated_calls.RepeatedCalls(self.reads)
        self.draws = RandomDraws(self.reads)
        # For each source, where it decided a branch, reached an op, and was written.
        self.branches, self.operands, self.writes = Places(), Places(), Places()
        # Where it was compared with None, if that is wanted.
        self.none_tests: Places | None = None
        # Why a part of the call was not followed.
        self.gap = ""
        self.asks_for_strides = False
        self.instructions = 0
        self.frames: list[FrameTracer] = []
        self.is_skipping = False
        # Whether what is being skipped is compiled code, which may call the user's custom ops.
        self.is_in_compiled_code = False
        # For each such op that is running, how many frames were being followed when it began.
        self._custom_op_depths: list[int] = []
        self._thread = threading.get_ident()
        # By `id`, since hashing code is slow.
        self._traced_codes: dict[int, TracedCode] = {}
        # `Module.cuda()` leaves these on the host, and with them what is computed from them alone.
        self.host_scalars = {
            id(value): value
            for slot in existing
            if issubclass(type(slot.value), torch.nn.Module)
            for value in own_attributes(slot.value).values()
            if type(value) is torch.Tensor and value.dim() == 0 and value.is_cpu
        }
        try:
            for slot in existing:
                self.reads.add_existing(slot.value, slot.name)
            self.reads.function(model)
            self.reads.attribute(model, "__call__")
        except Exception as error:
            self.gap = f"graphstep raised {error!r}"

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        hook = sys.breakpointhook
        if self.skips_breakpoints:
            sys.breakpointhook = lambda *args, **kwargs: None
        try:
            with trace_events.tracing(self._on_call, self._note_debugger):
                yield
        finally:
            sys.breakpointhook = hook
            self.frames.clear()

    def call_on_this_thread(self, function: Callable[[], Any]) -> Any:
        """While the traced thread waits. The frames count as callees of its own, even in `Executor.map`."""
        depth, waiting = len(self.frames), (self._thread, self.is_skipping)
        self._thread, self.is_skipping = threading.get_ident(), False
        try:
            with trace_events.tracing(self._on_call, self._note_debugger):
                return function()
        finally:
            self._thread, self.is_skipping = waiting
            del self.frames[depth:]

    def _note_debugger(self) -> None:
        self.gap = self.gap or "a debugger took over"

    def traced_code(self, code: CodeType) -> TracedCode:
        if id(code) not in self._traced_codes:
            self._traced_codes[id(code)] = TracedCode(code)
        return self._traced_codes[id(code)]

    def give_up(self, why: str) -> None:
        self.gap = self.gap or why
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if isinstance(getattr(frame.f_trace, "__self__", None), FrameTracer):
                frame.f_trace, frame.f_trace_opcodes, frame.f_trace_lines = None, False, True
        trace_events.stop_tracing()

    def make_way_for_debugger(self) -> None:
        self.met_debugger = True
        self.give_up("a debugger took over")

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        file = code.co_filename
        if self._custom_op_depths:
            self._leave_custom_ops()
        is_custom_op = self.is_skipping and self.is_in_compiled_code and owner_of(file) == "user"
        if self.gap or (self.is_skipping and not is_custom_op):
            return None
        if id(code) not in self._traced_codes and (owner_of(file) == "graphstep" or _is_dynamos(code)):
            return None
        if threading.get_ident() != self._thread or code is threading.Thread.run.__code__:
            return None
        if not (_native.recording() or _native.inside_custom_op()):
            # The replay runs beside the call, and calls the kernels of custom ops too.
            return None
        frame.f_trace_lines = False
        if is_custom_op:
            self.is_skipping = False
            self._custom_op_depths.append(len(self.frames))
        elif file.startswith(self.skipped_with_callees):
            self.is_skipping, self.is_in_compiled_code = True, file.startswith(_compat.COMPILER_FILES)
            if self.frames and (call := self.frames[-1].running):
                call.computes = False
                if call.takes_device_tensor and file.startswith(_compat.TRITON_FOLDER):
                    self.operands.add(call.sources, self.frames[-1].place)
            return self._until_return
        try:
            key = self._repeat_key(frame) if id(code) in repeated_calls.CODES else None
            if key and (sources := self.repeated_calls.earlier_result(key)) is not None:
                # A module's call gets its result from `forward`, which is followed as ever.
                if code.co_name == "__getattr__":
                    self.frames[-1].take_result(frame, sources)
                return None
            resumed = getattr(frame.f_trace, "__self__", None)
            tracer = resumed if isinstance(resumed, FrameTracer) and resumed.tracer is self else None
            self.frames.append(tracer or FrameTracer(self, frame))
            self.frames[-1].repeat_key = key
            if compiler.is_rewritten(code):
                self.frames[-1].read_guarded_values(frame)
            trace_events.trace_instructions(frame)
        except Exception as error:
            return self.give_up(str(error))
        frame.f_trace = self.frames[-1].on_event
        return frame.f_trace

    def _repeat_key(self, frame: FrameType) -> tuple[Any, ...] | None:
        call = self.frames[-1].running if self.frames else None
        return self.repeated_calls.key_of(frame, call.is_builtin) if call else None

    def _until_return(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._leave_custom_ops()
        self.is_skipping = event != "return"
        return self._until_return

    def _leave_custom_ops(self) -> None:
        while self._custom_op_depths and len(self.frames) <= self._custom_op_depths[-1]:
            self._custom_op_depths.pop()
            self.is_skipping = self.is_in_compiled_code = True

    def is_on_host(self, tensor: torch.Tensor) -> bool:
        return id(tensor) in self.host_scalars or _native.is_on_host(tensor)
