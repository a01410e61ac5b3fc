"""Follows the Python code of a program's capture, as `prepare` follows a call, to see what it reads."""

import bdb
import contextlib
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch

from graphstep import _compat
from graphstep._guards.frame_tracer import FrameTracer
from graphstep._guards.places import Place, Places
from graphstep._guards.random_draws import RandomDraws
from graphstep._guards.reads import ABSENT, Read, Reads, is_tensor
from graphstep._guards.tracer import Tracer
from graphstep._run import log
from graphstep._run.variables import Locals, running_frames
from graphstep._slots import PLAIN_TYPES
from graphstep._state import is_addressable

_DEEPEST_CONTAINER = 3


class HeldTensor(NamedTuple):
    allocation: int
    address: int
    form: tuple[Any, ...]


class HeldTensors(list[HeldTensor]):
    """Stands for a value with GPU tensors in it, which must be free to go when the program lets go."""


def _gpu_tensors(value: Any, depth: int = 0) -> Iterator[torch.Tensor]:
    if is_tensor(value):
        if not torch.nn.parameter.is_lazy(value) and value.is_cuda:
            yield value
    elif depth < _DEEPEST_CONTAINER and issubclass(type(value), tuple | list):
        for item in (tuple if isinstance(value, tuple) else list).__iter__(value):  # type: ignore[arg-type]
            if type(item) not in PLAIN_TYPES:
                yield from _gpu_tensors(item, depth + 1)


def without_tensors(value: Any) -> Any:
    tensors = list(_gpu_tensors(value))
    held = (
        HeldTensor(log.current().allocation_of(tensor), tensor.data_ptr(), (tensor.shape, tensor.dtype))
        for tensor in tensors
        if is_addressable(tensor)
    )
    return HeldTensors(held) if tensors else value


def local_value(code: CodeType, name: str) -> Any:
    """That of the innermost running call of the function."""
    frame = next((frame for frame in running_frames() if frame.f_code is code), None)
    return Locals(frame).values.get(name, ABSENT) if frame else ABSENT


class CaptureReads(Reads):
    """It keeps no GPU tensor alive, nor the autograd graph of an earlier step."""

    def __init__(self, here: Callable[[], Place | None]) -> None:
        super().__init__()
        # By the `id` of a `__dict__`, its object, if that can be held weakly.
        self.owners: dict[int, weakref.ref[Any]] = {}
        # By bit, where a module's mode was first read.
        self.mode_places: dict[int, Place | None] = {}
        self._here = here
        self._settled = 0

    def add_existing(self, value: Any, name: str, depth: int = 0) -> None:
        if not any(tensor is value or tensor.grad_fn is not None for tensor in _gpu_tensors(value)):
            super().add_existing(value, name, depth)

    def attribute_table(self, owner: Any) -> dict[str, Any]:
        table = super().attribute_table(owner)
        if id(table) not in self.owners and type(owner).__weakrefoffset__ and not inspect.ismodule(owner):
            self.owners[id(table)] = weakref.ref(owner)
        return table

    def local(self, code: CodeType, name: str, value: Any) -> int:
        self.all.append(Read(name, local_value, (code, name), without_tensors(value), is_by_user=True))
        return 1 << (len(self.all) - 1)

    def _value(self, place: tuple[int, Any], make: Callable[[], Read]) -> int:
        sources = super()._value(place, make)
        self._settle()
        return sources

    def _existing_contents(self, container: Any) -> int:
        sources = super()._existing_contents(container)
        self._settle()
        return sources

    def _settle(self) -> None:
        for index in range(self._settled, len(self.all)):
            read = self.all[index]
            read.value = read.value if type(read.value) is HeldTensors else without_tensors(read.value)
            if type(read.value) is bool and read.name.endswith(".training"):
                self.mode_places[1 << index] = self._here()
        self._settled = len(self.all)


class _DrawsAndSeeds(RandomDraws):
    def __init__(self, reads: Reads, graph: int) -> None:
        super().__init__(reads)
        self._graph = graph

    def watch_call(self, function: Any, name: str, arguments: list[Any]) -> Callable[[Any], int]:
        seeds = name in ("manual_seed", "seed") and arguments and type(arguments[0]) is torch.Generator
        if seeds and arguments[0].device.type == "cuda":
            log.current().capture_call(self._graph, log.CaptureCall.SEED)
        return super().watch_call(function, name, arguments)


def _is_debugger(trace: Any) -> bool:
    owner = getattr(trace, "__self__", trace)
    return isinstance(owner, bdb.Bdb) or "pydevd" in type(owner).__module__


class CaptureTracer(Tracer):
    reads: CaptureReads
    none_tests: Places

    def __init__(self, graph: int) -> None:
        reads = CaptureReads(lambda: self.frames[-1].place() if self.frames else None)
        super().__init__(None, [], skips_breakpoints=False, reads=reads)
        self.draws = _DrawsAndSeeds(reads, graph)
        self.none_tests = Places()
        # An optimizer's settings have a probe of their own.
        self.skipped_with_callees += _compat.OPTIMIZER_AND_COMPILER_FILES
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
            self._opcodes.start(frame)

    def stop(self) -> None:
        self._stop.close()

    def release(self) -> None:
        """Lets go of the program's objects now, and not when Python next collects cycles."""
        for holder in (self.reads, self.repeated_calls, self.draws, self):
            vars(holder).clear()

    def _follow(self, frame: FrameType) -> FrameTracer:
        code, sources = frame.f_code, {}
        if code.co_flags & inspect.CO_OPTIMIZED:
            variables = Locals(frame)
            for name, cell in variables.cells.items():
                self.reads.add_existing(cell, name)
            for name, value in variables.values.items():
                self.reads.add_existing(value, name)
                if name not in variables.cells:
                    sources[name] = self.reads.local(code, name, value)
        self.frames.append(FrameTracer(self, frame))
        self.frames[-1].join_running(frame, sources)
        return self.frames[-1]

    def _let_go(self, earlier: dict[int, tuple[Any, bool]]) -> None:
        for frame in running_frames():
            if isinstance(getattr(frame.f_trace, "__self__", None), FrameTracer):
                frame.f_trace, frame.f_trace_lines = earlier.get(id(frame), (None, True))
                frame.f_trace_opcodes = False
