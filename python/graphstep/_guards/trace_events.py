"""`sys.settrace`, with an event for each instruction of chosen frames.

In Python 3.12, that function and `f_trace_opcodes` slow all code down, a trace function's own too. So there
the same events are made from those of `sys.monitoring`.
"""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from graphstep import _native

TraceFunction = Callable[[FrameType, str, Any], Any]

_monitoring: Any = vars(sys)["monitoring"] if sys.version_info[:2] == (3, 12) else None
_TOOL_IDS = (3, 4, 5, 2)
_lock = threading.RLock()
_tool: int | None = None
_by_thread: dict[int, TraceFunction] = {}
# By `id`, the code that has events for its instructions.
_codes: dict[int, CodeType] = {}


def _on_call(*details: object) -> None:
    if function := _by_thread.get(threading.get_ident()):
        frame = sys._getframe(1)
        if trace := function(frame, "call", None):
            frame.f_trace = trace


def _passing_on(event: str) -> Callable[..., None]:
    def pass_on(frame: FrameType, offset: int) -> None:
        if (trace := frame.f_trace) and threading.get_ident() in _by_thread:
            trace(frame, event, None)

    return _native.in_traced_frames(pass_on)


@_native.in_traced_frames
def _on_instruction(frame: FrameType, offset: int) -> None:
    # The trace function may be another tool's.
    if step := getattr(getattr(frame.f_trace, "__self__", None), "step_to_instruction", None):
        step(frame, offset)


_CALLBACKS = {
    **dict.fromkeys(("PY_START", "PY_RESUME", "PY_THROW"), _on_call),
    **dict.fromkeys(("PY_RETURN", "PY_YIELD", "PY_UNWIND"), _passing_on("return")),
    **dict.fromkeys(("RAISE", "STOP_ITERATION"), _passing_on("exception")),
}


def _set_for_thread(function: TraceFunction | None) -> None:
    global _tool
    if _monitoring is None:
        sys.settrace(function)
        return
    with _lock:
        if function:
            _by_thread[threading.get_ident()] = function
        else:
            _by_thread.pop(threading.get_ident(), None)
        if _by_thread and _tool is None:
            _tool = next(tool for tool in _TOOL_IDS if _monitoring.get_tool(tool) is None)
            _monitoring.use_tool_id(_tool, "graphstep")
            for name, callback in {**_CALLBACKS, "INSTRUCTION": _on_instruction}.items():
                _monitoring.register_callback(_tool, getattr(_monitoring.events, name), callback)
            _monitoring.set_events(_tool, sum(getattr(_monitoring.events, name) for name in _CALLBACKS))
        elif not _by_thread and _tool is not None:
            _monitoring.set_events(_tool, 0)
            while _codes:
                _monitoring.set_local_events(_tool, _codes.popitem()[1], 0)
            for name in (*_CALLBACKS, "INSTRUCTION"):
                _monitoring.register_callback(_tool, getattr(_monitoring.events, name), None)
            _monitoring.free_tool_id(_tool)
            _tool = None


@contextlib.contextmanager
def tracing(function: TraceFunction, on_replaced: Callable[[], None]) -> Iterator[None]:
    """On this thread. A debugger or a coverage tool is set aside meanwhile."""
    earlier, outer = sys.gettrace(), _by_thread.get(threading.get_ident())
    sys.settrace(None)
    _set_for_thread(function)
    own = sys.gettrace()
    try:
        yield
    finally:
        if sys.gettrace() is not own:
            on_replaced()
        _set_for_thread(outer)
        sys.settrace(earlier)


def current_function() -> Any:
    """In place of `sys.gettrace`."""
    return _by_thread.get(threading.get_ident()) or sys.gettrace()


def stop_tracing() -> None:
    """For the rest of this thread's `tracing`."""
    _set_for_thread(None)


def trace_instructions(frame: FrameType) -> None:
    """Its `f_trace` gets "opcode" events, or its object a call of `step_to_instruction` with the offset."""
    if _monitoring is None:
        frame.f_trace_opcodes = True
    elif id(code := frame.f_code) not in _codes:
        _codes[id(code)] = code
        _monitoring.set_local_events(_tool, code, _monitoring.events.INSTRUCTION)
