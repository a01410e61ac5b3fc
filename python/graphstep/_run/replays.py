"""What is logged at each replay of a graph."""

import weakref
from dataclasses import dataclass
from typing import Any

import torch

from graphstep._run import compiled, log, stacks
from graphstep._run.after_capture import AfterCapture
from graphstep._run.custom_op_inputs import CustomOpInputs
from graphstep._run.input_variables import InputVariables
from graphstep._run.kept_outputs import KeptOutputs
from graphstep._run.optimizer_settings import OptimizerSettings
from graphstep._run.python_values import PythonValues
from graphstep._run.variables import Locals, running_frames, running_tables
from graphstep._run.weight_gradients import WeightGradients

# A `CUDAGraph` holds its `WatchedGraph`, since what that guards may lead back to the graph.
WATCHED = "_graphstep_watched"
_NO_FORWARD = (-1, 0)
# By an autograd function's `ctx`, the graph that its forward pass replayed, and that event.
_forward_replays = weakref.WeakKeyDictionary[Any, tuple[int, int]]()


def _autograd_context() -> tuple[Any, bool]:
    """The `ctx` of the autograd function that is replaying, or None, and whether it is in `backward`."""
    for frame in running_frames():
        code = frame.f_code
        if code.co_name in ("forward", "backward") and code.co_argcount:
            first = Locals(frame).values.get(code.co_varnames[0])
            if issubclass(type(first), torch.autograd.function.FunctionCtx):
                return first, code.co_name == "backward"
    return None, False


@dataclass(slots=True, weakref_slot=True)
class WatchedGraph:
    """A graph whose capture was not recorded has no probes, and only its replays are logged.

    It has no `__dict__`, so that a search of the program's variables does not look into it.
    """

    id: int
    on_gpu: bool = True
    # It is one of `torch.compile`'s.
    is_compiled: bool = False
    # The end of its capture is in the log.
    has_ended: bool = False
    inputs: InputVariables | None = None
    custom_op_inputs: CustomOpInputs | None = None
    outputs: KeptOutputs | None = None
    settings: OptimizerSettings | None = None
    values: PythonValues | None = None
    gradients: WeightGradients | None = None

    def before_replay(self) -> None:
        if not log.current().is_open():
            return
        log.current().before_replay(self.id)
        if self.is_compiled:
            with log.best_effort("check what the custom ops of this graph read"):
                if self.values:
                    self.values.log_changes()
                if self.custom_op_inputs:
                    self.custom_op_inputs.log_changes(stacks.current_frames())
            log.current().replay(self.id, self.on_gpu, *_NO_FORWARD, compiled.call_stack())
            return
        if AfterCapture.current:
            AfterCapture.current.has_replayed = True
        frames, context, is_backward = stacks.current_frames(), None, False
        with log.best_effort("check the variables before this replay"):
            context, is_backward = _autograd_context()
            if self.values:
                self.values.log_changes()
            tables = running_tables()
            if self.inputs:
                self.inputs.log_changes(tables, frames)
            if self.custom_op_inputs:
                self.custom_op_inputs.log_changes(frames)
            has_optimizer_step = bool(self.settings)
            if self.gradients and not has_optimizer_step:
                self.gradients.log_changes(tables, frames)
            if self.outputs:
                self.outputs.mark_references(tables, frames)
        with log.best_effort("check this replay"):
            forward = _forward_replays.get(context, _NO_FORWARD) if is_backward else _NO_FORWARD
            event = log.current().replay(self.id, self.on_gpu, *forward, None)
            if context is not None and not is_backward:
                _forward_replays[context] = self.id, event
            if self.outputs:
                self.outputs.note_replay(event, frames)
            if self.settings:
                self.settings.log_changes()


def watched_graph(owner: Any) -> WatchedGraph | None:
    graph: WatchedGraph | None = vars(owner).get(WATCHED)
    return graph
