"""A rank's training or serving loop, told by the calls of its model. One turn of it becomes its capture."""

import json
import os
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from graphstep import _compat, _native
from graphstep._compiled import watch
from graphstep._errors import Raised
from graphstep._program import Program, tensors_in_arguments, tensors_in_result
from graphstep._run import log, messages, stacks
from graphstep._run.loop import Loop
from graphstep._run.variables import users_frames, variables_of
from graphstep._slots import Slot, walk
from graphstep._state import NamedTensor, is_addressable, named_state, tensor_slots

COMPARED_BATCHES = 8


class _Step(Program):
    """It only supplies names: the program makes the calls."""

    def __init__(self, model: torch.nn.Module, inputs: list[NamedTensor]) -> None:
        super().__init__()
        self._inputs = inputs
        self._roots = [Slot("", model)]
        self._named: dict[str, NamedTensor] = {}
        self._outputs: list[NamedTensor] = []

    def load(self, target: str, inputs: str, folder: str, train: bool, device: str = "cpu") -> None:
        kinds = (torch.Tensor, torch.nn.Module, torch.optim.Optimizer)
        variables = [slot for slot in variables_of(users_frames()) if issubclass(type(slot.value), kinds)]
        self._slots = walk(self._roots + [Slot(slot.name, slot.value) for slot in variables])
        self._note_state(self._slots, gradients=False)
        self._note_devices([slot.value for slot in tensor_slots(walk(self._roots))])
        self._keep_to_this_thread()
        self._exits.enter_context(watch.checking())
        self._exits.enter_context(register_optimizer_step_pre_hook(self._note_gradients))

    def _note_state(self, slots: list[Slot], gradients: bool = True) -> None:
        state = _native.call_unrecorded(named_state, (slots,), {})
        self._named |= {entry.name: entry for entry in state if gradients or not entry.name.endswith(".grad")}

    def _note_gradients(self, *step: Any) -> None:
        """The program may have dropped them by the end."""
        self._note_state(walk(self._roots))

    def prepare(self, run: int, is_capture: bool) -> list[NamedTensor]:
        return self._inputs

    def note_result(self, result: Any) -> None:
        # Detached, so that the autograd graph goes when the program drops it.
        self._outputs = [
            NamedTensor(entry.name, _native.call_unrecorded(torch.detach, (entry.tensor,), {}))
            for entry in tensors_in_result(result)
            if is_addressable(entry.tensor)
        ]

    def take_outputs(self) -> list[NamedTensor]:
        return self._outputs

    def state(self) -> list[NamedTensor]:
        self._note_state(self._slots)
        return list(self._named.values())


def _class_name(model: torch.nn.Module) -> str:
    """Looks through what DistributedDataParallel and torch.compile put around it."""
    inner = list(model.named_children())
    is_wrapper = len(inner) == 1 and inner[0][0] in ("module", "_orig_mod")
    return _class_name(inner[0][1]) if is_wrapper else type(model).__name__


class Steps:
    """`log` adds a line to the rank's log. Unless it `records`, it only logs the first batches."""

    def __init__(self, log: Callable[..., None], records: bool) -> None:
        self._log, self._settings = log, messages.settings()
        self._thread = threading.get_ident()
        self._loop = Loop()
        self._in_model = False
        self._open: tuple[_Step, _native.StepRecording] | None = None
        self._file = messages.CaptureFile("step")
        self._is_saved = False
        # From here, since leaving a block such as inference_mode() puts it back as it was on entering.
        self._records, self._was_intercepting = records, records and _native.intercept_this_thread(True)
        call_impl: Callable[..., Any] = _compat.module_call()
        self._call_impl, self._recorded_call = call_impl, _native.watch_module_calls(call_impl)

        def watched(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling():
                return call_impl(module, *args, **kwargs)
            return (self._call_model if self._is_model(module) else self._call)(module, args, kwargs)

        self._watched = watched
        _compat.set_module_call(watched)

    @property
    def has_begun(self) -> bool:
        return self._loop.calls > 0

    def _call(self, module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return (self._recorded_call if self._open else self._call_impl)(module, *args, **kwargs)

    def _is_model(self, module: torch.nn.Module) -> bool:
        if self._in_model or threading.get_ident() != self._thread or _compat.is_transformed():
            return False
        if _native.recording() and not self._open:
            return False
        if self._loop.starts_afresh_with(module):
            self._close()
            self._log(model_call=stacks.stack_from(stacks.current_frames()))
        return self._loop.is_turn(module)

    def _note_call(self, model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        loop, chosen = self._loop, self._settings["warm_ups"] + 1
        begins_step = loop.count_call()
        is_compared = loop.calls <= COMPARED_BATCHES
        given = tensors_in_arguments(args, kwargs) if is_compared or begins_step else []
        inputs = [entry for entry in given if is_addressable(entry.tensor)]
        if begins_step:
            self._save(None)
        if inputs and is_compared:
            self._log(batch=_native.fingerprint([entry.tensor for entry in inputs]))
        # The first is kept in case the job gets no further. Those between bring the ranks into step again.
        if begins_step and self._records and loop.steps in (1, chosen):
            self._begin(model, inputs)
        elif (loop.steps > chosen or not self._records) and not loop.may_start_training():
            (self.stop if loop.calls >= COMPARED_BATCHES else self.stop_recording)()

    def _call_model(self, model: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with log.optional("follow the model's calls"):
            self._note_call(model, args, kwargs)
        self._in_model = True
        try:
            result = self._call(model, args, kwargs)
        finally:
            self._in_model = False
        if self._open:
            self._open[0].note_result(result)
        return result

    def _begin(self, model: torch.nn.Module, inputs: list[NamedTensor]) -> None:
        options = {
            "made_by": "step",
            "target": f"step {self._loop.steps} of {_class_name(model)}",
            "folder": os.getcwd(),
            "warm_ups": 0,
            "retraces": 0,
            "timing": False,
            "save_tensors": self._settings["save_tensors"],
        }
        step = _Step(model, inputs)
        with log.optional("record a step"):
            _native.intercept_this_thread(True)
            self._open = step, _native.StepRecording(step, json.dumps(options))
        if not self._open:
            step.restore()
            self.stop_recording()

    def _close(self) -> _native.StepRecording | None:
        if not self._open:
            return None
        (step, recording), self._open = self._open, None
        recording.stop()
        step.restore()
        return recording

    def _save(self, error: BaseException | None) -> None:
        if recording := self._close():
            with log.optional("save a step"):
                recording.finish(Raised.of(error) if isinstance(error, Exception) else None, self._file.path)
                self._note_saved()
                if error is not None:
                    log.mark_reported(error)

    def _note_saved(self) -> None:
        self._is_saved = True
        self._file.announce(whole=False)

    def make_way_for(self, program: Program) -> None:
        """The program's own captures are what it is run for, and a step would not see their replays."""
        if not isinstance(program, _Step):
            self.stop_recording()

    def save_if_waiting(self) -> None:
        """From another thread."""
        if (step := self._open) and step[1].save_if_waiting(self._file.path):
            self._note_saved()

    def stop_recording(self) -> None:
        """A step that is under way is dropped."""
        self._close()
        if self._records and self._is_saved:
            self._file.announce()
        if self._records and not self._was_intercepting and threading.get_ident() == self._thread:
            _native.intercept_this_thread(False)
        self._records = False

    def stop(self, error: BaseException | None = None) -> None:
        self._save(error)
        self.stop_recording()
        self._thread = 0
        self._loop.close()
        if _compat.module_call() is self._watched:
            _compat.set_module_call(self._call_impl)

    def disown(self) -> None:
        """In a fork. It frees nothing, since the fork cannot use a GPU."""
        if self._open:
            self._open[1].stop()
        self._thread = 0
