"""Recording one CUDA graph capture that the program makes."""

import contextlib
import inspect
import weakref
from types import FrameType
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from graphstep import _compat, _native
from graphstep._compiled import watch
from graphstep._errors import Raised
from graphstep._frames import Frame, owner_of
from graphstep._patches import Replacements
from graphstep._run import log, stacks
from graphstep._run.after_capture import AfterCapture
from graphstep._run.assignments import stack_of_assignment, statement_end
from graphstep._run.capture_recording import CaptureRecording, RunningProgram
from graphstep._run.capture_tracer import FOLLOW_PYTHON, CaptureTracer
from graphstep._run.custom_op_inputs import CustomOpInputs
from graphstep._run.input_variables import InputVariables
from graphstep._run.kept_outputs import KeptOutputs
from graphstep._run.optimizer_settings import OptimizerSettings
from graphstep._run.replays import WatchedGraph
from graphstep._run.steering_values import SteeringValues
from graphstep._run.variables import names_on_lines, running_frames, variables_of
from graphstep._run.weight_gradients import WeightGradients
from graphstep._slots import Slot
from graphstep._state import is_addressable, tensor_slots

_CONTEXT = ("__enter__", "__exit__", "enter_context")


def _capturing_frames() -> list[FrameType]:
    """The function that holds the captured code, and those of the user's around it, outermost first."""
    frames = list(running_frames())
    while len(frames) > 1 and _only_opens_the_capture(frames):
        frames.pop(0)
    return [*(frame for frame in frames[:0:-1] if owner_of(frame.f_code.co_filename) == "user"), *frames[:1]]


def _only_opens_the_capture(frames: list[FrameType]) -> bool:
    """Whether the innermost frame is `capture_begin`, `capture_end`, or a context manager around those."""
    names = [frame.f_code.co_name for frame in frames[:2]]
    is_generator = frames[0].f_code.co_flags & inspect.CO_GENERATOR
    return names[0] in ("capture_begin", "capture_end", *_CONTEXT) or bool(
        is_generator and names[1] in _CONTEXT
    )


class _CapturingProgram(RunningProgram):
    def __init__(self, graph: int) -> None:
        super().__init__()
        self.settings, self._graph = OptimizerSettings(graph), graph

    def load(self, target: str, inputs: str, folder: str, train: bool, device: str = "cpu") -> None:
        self._keep_to_this_thread()
        watch.around_compiling.append(self._log_compiling)
        self._exits.callback(watch.around_compiling.remove, self._log_compiling)
        replaced = Replacements()
        self._exits.callback(replaced.undo)
        replaced.watch_module_calls()
        self._exits.enter_context(register_optimizer_step_pre_hook(self.settings.note_step))

    def _log_compiling(self) -> contextlib.AbstractContextManager[None]:
        if _native.recording():
            log.current().capture_call(self._graph, log.CaptureCall.COMPILE)
        return contextlib.nullcontext()


class OpenCapture:
    """From a capture's beginning to its end."""

    def __init__(self, graph: WatchedGraph) -> None:
        self.graph = graph
        if AfterCapture.current:
            AfterCapture.current.stop()
        frames = _capturing_frames()
        self._code, self._first_line = frames[-1].f_code, frames[-1].f_lineno
        place = stacks.own_place_in(stacks.current_frames())
        self._program = _CapturingProgram(graph.id)
        variables = variables_of(frames)
        self._earlier_names = _names_by_address(self._program.look_at(variables))
        self._by_callables = self._code.co_name == "make_graphed_callables"
        kind = "the graph"
        if self._by_callables:
            is_backward = any(slot.name == "bwd_graph" for slot in variables)
            kind = f"the {'backward' if is_backward else 'forward'} graph of make_graphed_callables"
        if place.function.isidentifier():
            kind += f" in {place.function}"
        self.recording = CaptureRecording(self._program, "graph", f"{kind} at {stacks.short(place)}")
        self._program.look_at([])
        self._tracer = CaptureTracer(graph.id)
        with log.best_effort(FOLLOW_PYTHON):
            self._tracer.start(frames)

    def stop(self) -> None:
        self._tracer.stop()
        self.recording.stop()
        self._program.restore()

    def finish(self, owner: object, error: BaseException | None) -> dict[str, Any] | None:
        """Saves the capture, logs its end and gives the graph its probes. `owner` is the `CUDAGraph`.

        Returns the finding for which CUDA would refuse the capture, if there is one.
        """
        frames = _capturing_frames()
        variables = variables_of(frames)
        held = tensor_slots(self._program.look_at(variables))
        raised = Raised.of(error) if isinstance(error, Exception) else None
        if raised and all(owner_of(frame.file) != "user" for frame in raised.stack):
            # It was raised by the end of the capture, and has not reached the program yet.
            raised = Raised(raised.type, raised.message, stacks.current_frames())
        file, memory, refusal = self.recording.save(held, error, raised)

        _add_names(memory, self._earlier_names, held)
        pinned = _pinned_memory(held) if memory else []
        memory += pinned
        inputs = [used.tensor for used in memory if used.is_input]
        self.graph.inputs = InputVariables(self.graph.id, inputs, self._named_in_block(variables, frames))
        outputs = [used.tensor for used in memory if used.is_output]
        outputs += [used.tensor for used in pinned if log.current().is_written_by(self.graph.id, used.tensor)]
        self.graph.outputs = KeptOutputs(self.graph.id, owner, outputs)
        self.graph.settings = self._program.settings
        self.graph.gradients = WeightGradients(self.graph.id, memory, held)
        if error is None and not refusal:
            with log.best_effort(FOLLOW_PYTHON):
                self._log_python(frames, trains=any(used.gradient_of for used in memory))
        self._tracer.release()
        self.graph.has_ended = True
        self.recording.log_end(self.graph.id, file, raised, bool(refusal), memory)
        del inputs, outputs, pinned
        _release(self.graph.id, memory)
        if self.graph.values:
            AfterCapture(self.graph.values)
        return refusal

    def _log_python(self, frames: list[FrameType], trains: bool) -> None:
        self._program.settings.log_new_state()
        if self._tracer.gap:
            log.note_unchecked(FOLLOW_PYTHON, self._tracer.gap)
        else:
            stack = [
                Frame(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name) for frame in frames
            ]
            self.graph.custom_op_inputs = CustomOpInputs(self.graph.id, self._tracer.reads)
            self.graph.values = SteeringValues(
                self.graph.id, self._tracer, stack, self._block_lines(frames), trains
            ).values

    def _block_lines(self, frames: list[FrameType]) -> range:
        return range(self._first_line, _last_line(frames[-1], self._first_line) + 1 if frames else 0)

    def _named_in_block(self, variables: list[Slot], frames: list[FrameType]) -> list[Slot]:
        names = names_on_lines(self._code, self._block_lines(frames))
        return [
            slot
            for slot in variables
            if slot.name in names or (self._by_callables and isinstance(slot.value, torch.nn.Module))
        ]


def _names_by_address(slots: list[Slot]) -> dict[int, str]:
    addressable = [slot for slot in tensor_slots(slots) if is_addressable(slot.value)]
    return {slot.value.untyped_storage().data_ptr(): slot.name for slot in reversed(addressable)}


def _add_names(memory: list[_native.UsedMemory], earlier_names: dict[int, str], held: list[Slot]) -> None:
    weights = {
        gradient.untyped_storage().data_ptr(): slot
        for slot in reversed(held)
        if slot.value.is_leaf
        and slot.value.grad is not None
        and is_addressable(gradient := _compat.unwrapped(slot.value.grad))
    }
    for used in memory:
        used.name = used.name or earlier_names.get(used.tensor.data_ptr(), "")
        if weight := weights.get(used.tensor.data_ptr()):
            used.gradient_of, used.weight = (
                weight.name,
                log.current().allocation_of(_compat.unwrapped(weight.value)),
            )


def _pinned_memory(held: list[Slot]) -> list[_native.UsedMemory]:
    """Those among them that a captured copy uses are inputs too."""
    on_host = {
        slot.value.data_ptr(): slot
        for slot in reversed(held)
        if is_addressable(slot.value) and slot.value.is_cpu
    }
    pinned = [slot for slot in on_host.values() if log.current().allocation_of(slot.value)]
    for slot in pinned:
        log.follow_free(slot.value.untyped_storage())
    return [_native.UsedMemory(slot.value, slot.name, is_input=True) for slot in pinned]


def _release(graph: int, memory: list[_native.UsedMemory]) -> None:
    """Frees the inputs that the captured code has let go of, and logs the line that did so."""
    inputs = [
        (weakref.ref(used.tensor.untyped_storage()), used.name, log.current().allocation_of(used.tensor))
        for used in memory
        if used.is_input
    ]
    memory.clear()
    for storage, name, allocation in inputs:
        if storage() is None:
            frames = stack_of_assignment(name, stacks.current_frames(), after=True)
            log.current().variable_rebound(graph, name, allocation, 0, False, False, frames)


def _last_line(frame: FrameType, first: int) -> int:
    """When a `with` block ends, its frame is back on the block's first line."""
    return frame.f_lineno if frame.f_lineno > first else statement_end(frame.f_code.co_filename, first)
