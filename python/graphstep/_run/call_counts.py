"""Counting the calls of modules and steps, so that a run with no capture can say what to check."""

import dis
import functools
import sys
import threading
from collections import Counter
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import torch

from graphstep import _compat, _program
from graphstep._compat import compiler
from graphstep._compiled import watch
from graphstep._frames import is_own_code
from graphstep._run import diverted_code, messages
from graphstep._run.chosen_function import short_name

MOST_LISTED = 3
# A program may make a module for every call.
MOST_MODULES = 10_000


@functools.lru_cache(maxsize=1024)
def _loops(code: CodeType) -> list[range]:
    jumps = [step for step in dis.get_instructions(code) if "JUMP_BACKWARD" in step.opname]
    return [
        range(step.argval, step.offset + 1) for step in jumps if step.opname != "JUMP_BACKWARD_NO_INTERRUPT"
    ]


def _step_around(frame: FrameType | None) -> tuple[str, tuple[int, ...]] | None:
    """The outermost of the user's functions inside the nearest loop, and the way from it to this call."""
    step, way = None, list[int]()
    while frame and not any(frame.f_lasti in loop for loop in _loops(frame.f_code)):
        way.append(frame.f_lasti)
        if is_own_code(frame.f_code.co_filename) and diverted_code.is_function(frame.f_code):
            step = short_name(frame.f_code), tuple(way)
        frame = frame.f_back
    return step if frame else None


class CallCounts:
    """Only outermost module calls count. It stops once anything is recorded or compiled."""

    def __init__(self) -> None:
        self._modules = Counter[tuple[str, int]]()
        self._steps = Counter[tuple[str, tuple[int, ...]]]()
        self._thread = threading.local()
        self._is_counting = True
        call_impl: Callable[..., Any] = _compat.module_call()

        def counted(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or not self._is_counting or vars(self._thread).get("is_inside"):
                return call_impl(module, *args, **kwargs)
            self._count(module)
            self._thread.is_inside = True
            try:
                return call_impl(module, *args, **kwargs)
            finally:
                self._thread.is_inside = False

        self._call_impl, self._counted = call_impl, counted
        _compat.set_module_call(counted)
        _program.before_recording.append(lambda program: self.stop())
        watch.wants_eager_call.append(self.stop)

    def _count(self, module: torch.nn.Module) -> None:
        if len(self._modules) >= MOST_MODULES:
            self.stop()
        elif next(torch.nn.Module.parameters(module), None) is not None:
            self._modules[type(compiler.uncompiled_module(module)).__name__, id(module)] += 1
            if step := _step_around(sys._getframe(2)):
                self._steps[step] += 1

    def stop(self) -> bool:
        """Returns false, since it wants no compiled call to run eagerly."""
        self._is_counting = False
        if _compat.module_call() is self._counted:
            _compat.set_module_call(self._call_impl)
        return False

    def tell(self) -> None:
        options: dict[str, int] = {}
        for option, counts in (("--function", self._steps), ("--module", self._modules)):
            most: dict[str, int] = {}
            for (name, _), calls in counts.most_common():
                most.setdefault(name, calls)
            options |= {
                f"{option} {name}": calls for name, calls in list(most.items())[:MOST_LISTED] if calls > 1
            }
        if options:
            messages.tell("repeated", options=options)
