"""Recording each CUDA graph capture that the program makes, and watching its replays."""

import functools
import inspect
import json
import os
import sys
import threading
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from graphstep import _native, _virtual_gpu
from graphstep._errors import Raised
from graphstep._frames import Frame, owner_of
from graphstep._patches import Replacements
from graphstep._program import Program
from graphstep._run import events, findings, virtual_limits
from graphstep._run.assignments import statement_end
from graphstep._run.dead_inputs import DeadInputs, Operand, storage_addresses
from graphstep._run.frozen_settings import FrozenSettings
from graphstep._run.lost_gradients import LostGradients
from graphstep._run.replays import ReplayWatch
from graphstep._run.variables import names_on_lines, running_frames, variables_of
from graphstep._slots import Slot, walk
from graphstep._state import tensor_slots

_CONTEXT = ("__enter__", "__exit__", "enter_context")
_open: "OpenCapture | None" = None


def is_capturing() -> bool:
    return _open is not None


def _capturing_frames() -> list[FrameType]:
    """The function that holds the captured code, and those of the user's around it, outermost first."""
    frames = list(running_frames())
    while len(frames) > 1 and _only_opens_the_capture(frames):
        frames.pop(0)
    return [*(frame for frame in frames[:0:-1] if owner_of(frame.f_code.co_filename) == "user"), *frames[:1]]


def _only_opens_the_capture(frames: list[FrameType]) -> bool:
    """Whether the innermost frame is PyTorch's means to that, or a context manager around it."""
    names = [frame.f_code.co_name for frame in frames[:2]]
    is_generator = frames[0].f_code.co_flags & inspect.CO_GENERATOR
    return names[0] in ("capture_begin", "capture_end", *_CONTEXT) or bool(
        is_generator and names[1] in _CONTEXT
    )


class _CapturingProgram(Program):
    def __init__(self) -> None:
        super().__init__()
        self.on_gpu, self.gpu_index = True, torch.cuda.current_device()
        self.settings = FrozenSettings()

    def load(self, target: str, inputs: str, folder: str, train: bool, device: str = "cpu") -> None:
        self._keep_to_this_thread()
        if _virtual_gpu.is_active():
            self._run_uncompiled()
        replaced = Replacements()
        self._exits.callback(replaced.undo)
        replaced.watch_module_calls()
        self._exits.enter_context(register_optimizer_step_pre_hook(self.settings.note_step))

    def look_at(self, variables: list[Slot]) -> list[Slot]:
        self._roots, self._slots = variables, walk(variables)
        return self._slots

    def prepare(self, run: int, is_capture: bool) -> list[Any]:
        return []


class OpenCapture:
    """From a capture's beginning to its end."""

    def __init__(self) -> None:
        global _open
        frames = _capturing_frames()
        self._code, self._first_line = frames[-1].f_code, frames[-1].f_lineno
        place = findings.place_in([Frame(frame.f_code.co_filename, frame.f_lineno, "") for frame in frames])
        self._handled_before = sys.exc_info()[1]
        self._earlier_limits = len(_native.virtual_gpu_limits(0))
        self._program = _CapturingProgram()
        variables = variables_of(frames)
        self._earlier_names = storage_addresses(self._program.look_at(variables))
        self._by_callables = self._code.co_name == "make_graphed_callables"
        kind = "the graph"
        if self._by_callables:
            is_backward = any(slot.name == "bwd_graph" for slot in variables)
            kind = f"the {'backward' if is_backward else 'forward'} graph of make_graphed_callables"
        options = {
            "maker": "graph",
            "target": f"{kind} at {findings.short(place)}",
            "folder": os.getcwd(),
            "device": "cuda",
            "warm_ups": 0,
            "retraces": 0,
            "timing": False,
            "save_tensors": events.settings()["save_tensors"],
        }
        _native.watch_this_thread()
        self._recording = _native.GraphRecording(self._program, json.dumps(options))
        self._program.look_at([])
        _open = self

    def error_in_block(self) -> BaseException | None:
        """What a `with` block is being left for."""
        error = sys.exc_info()[1]
        return None if error is self._handled_before else error

    def stop(self) -> None:
        global _open
        _open = None
        _virtual_gpu.record_limits(self._earlier_limits)
        self._recording.stop()
        self._program.restore()

    def finish(self, graph: object, error: BaseException | None) -> tuple[ReplayWatch, dict[str, Any] | None]:
        """Saves the capture. Also returns the finding for which CUDA would refuse it."""
        frames = _capturing_frames()
        variables = variables_of(frames)
        held = tensor_slots(self._program.look_at(variables))
        loose = [slot.name for slot in held if _is_loose(slot)]
        file = events.CaptureFile("graph")
        raised = Raised.of(error) if isinstance(error, Exception) else None
        if raised and all(owner_of(frame.file) != "user" for frame in raised.stack):
            # It was raised by the end of the capture, and has not reached the program yet.
            raised = Raised(raised.type, raised.message, findings.current_frames())
        try:
            operands, outputs, refusal, found, problem = self._recording.finish(raised, loose, file.path)
        finally:
            self._program.look_at([])
        file.announce(findings=json.loads(found), problem=problem)
        if error is not None:
            findings.mark_reported(error)
        elif not (operands or outputs or refusal):
            _report_empty(file)

        last_line = _last_line(frames[-1], self._first_line) if frames else 0
        in_block = names_on_lines(self._code, self._first_line, last_line)
        if self._by_callables:
            in_block |= {slot.name for slot in variables if isinstance(slot.value, torch.nn.Module)}
        dead_inputs = DeadInputs(
            [
                Operand(
                    memory,
                    name or self._earlier_names.get(memory.data_ptr(), ""),
                    op,
                    _innermost(json.loads(stack)),
                )
                for memory, name, op, stack in operands
            ],
            outputs,
            [slot for slot in variables if slot.name in in_block],
            file,
        )
        settings = self._program.settings
        gradients = LostGradients([] if settings.has_steps else held, outputs)
        watch = ReplayWatch(graph, dead_inputs, outputs, file, [settings, gradients])
        LostGradients.note_read([memory for memory, *_ in operands])
        del operands
        dead_inputs.end_capture()
        return watch, json.loads(refusal) if refusal else None


def _warn_here(rule: str, message: str, fix: str, file: events.CaptureFile | None = None) -> None:
    stack = findings.stack_from(findings.current_frames())
    findings.report(rule, message, fix, stack, severity="warning", capture=file)


def _report_empty(file: events.CaptureFile) -> None:
    _warn_here(
        "empty-graph",
        "Nothing on the device is read or left by this graph, so a replay does nothing that can be seen.",
        "Move the model and its inputs to the GPU before the capture, and keep its outputs.",
        file,
    )


def _report_overlap() -> None:
    _warn_here(
        "not-checked",
        "This capture was not checked, since another was under way at the same time.",
        "To have them checked, make one capture at a time.",
    )


def _last_line(frame: FrameType, first: int) -> int:
    """When a `with` block ends, its frame is back on the block's first line."""
    return frame.f_lineno if frame.f_lineno > first else statement_end(frame.f_code.co_filename, first)


def _is_loose(slot: Slot) -> bool:
    owners = (torch.nn.Module, torch.optim.Optimizer)
    return not isinstance(slot.value, torch.nn.Parameter) and not any(
        issubclass(type(step.value), owners) for step in slot.lineage()
    )


def _innermost(stack: findings.Stack) -> Frame:
    return findings.place_in([Frame(frame["file"], frame["line"], frame["function"]) for frame in stack])


def end_open_capture(error: BaseException | None) -> None:
    """For a program that ends between `capture_begin` and `capture_end`."""
    if capture := _open:
        capture.stop()
        with findings.leaving_the_program_alone("save a capture that was never ended"):
            capture.finish(
                None, error if isinstance(error, Exception) else RuntimeError("the capture was never ended")
            )


def _is_compilers() -> bool:
    return any("/torch/_inductor/" in frame.f_code.co_filename for frame in running_frames())


def watch_graphs() -> None:
    """The captures and replays are PyTorch's own, and go as they would have."""
    captures = weakref.WeakKeyDictionary[Any, OpenCapture]()
    watches = weakref.WeakKeyDictionary[Any, ReplayWatch]()

    # The graphs that are capturing, on any thread. The lock keeps a capture from beginning during a save.
    under_way, lock = weakref.WeakSet[Any](), threading.RLock()

    def begin(original: Callable[..., None]) -> Callable[..., None]:
        def capture_begin(self: Any, *args: Any, **kwargs: Any) -> None:
            with lock:
                original(self, *args, **kwargs)
                under_way.add(self)
                if _is_compilers():
                    virtual_limits.report_torch_compile_graph()
                elif is_capturing():
                    _report_overlap()
                else:
                    with findings.leaving_the_program_alone("record this capture"):
                        captures[self] = OpenCapture()

        return capture_begin

    def end_and_save(graph: Any, original: Callable[..., None], capture: OpenCapture) -> None:
        error, failure = capture.error_in_block(), None
        try:
            original(graph)
        except RuntimeError as raised:
            findings.mark_reported(failure := raised)
            raise
        finally:
            with findings.leaving_the_program_alone("save this capture"):
                watches[graph], refusal = capture.finish(graph, error or failure)
                if failure and refusal and _virtual_gpu.is_active():
                    # The error was deferred, so its traceback does not show the line.
                    failure.add_note(f"{findings.short(_innermost(refusal['stack']))}: {refusal['message']}")

    def end(original: Callable[..., None]) -> Callable[..., None]:
        def capture_end(self: Any) -> None:
            with lock:
                under_way.discard(self)
                if capture := captures.pop(self, None):
                    capture.stop()
                    if not under_way:
                        return end_and_save(self, original, capture)
                    # Saving waits for the device, which would break the other capture.
                    _report_overlap()
                return original(self)

        return capture_end

    def replay(original: Callable[..., None]) -> Callable[..., None]:
        def launch(self: Any) -> None:
            if watch := watches.get(self):
                watch.before_replay()
            original(self)

        return launch

    for name, wrap in (("capture_begin", begin), ("capture_end", end), ("replay", replay)):
        method = getattr(torch.cuda.CUDAGraph, name)
        setattr(torch.cuda.CUDAGraph, name, functools.wraps(method)(wrap(method)))
