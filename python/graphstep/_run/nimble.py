"""`torch.cuda.Nimble`, as Nimble's fork of PyTorch has it, on top of graphstep's replay."""

from typing import Any

import torch

from graphstep import _native
from graphstep._errors import InputError
from graphstep._prepare.checked import CheckedCall, Options
from graphstep._prepare.program import own_buffers
from graphstep._prepare.replay import Replay
from graphstep._run import log, messages
from graphstep._run.input_variables import InputVariables
from graphstep._run.kept_outputs import KeptOutputs
from graphstep._run.replays import WatchedGraph
from graphstep._slots import Slot
from graphstep._state import is_addressable
from graphstep._target import Target
from graphstep._trees import leaves


class _IntoBuffer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, output: torch.Tensor, buffer: torch.Tensor) -> torch.Tensor:
        # Through `data`, since autograd does not see a graph's writes either.
        buffer.data.copy_(output)
        return buffer.detach()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient, None


def _tensors(args: tuple[Any, ...]) -> list[torch.Tensor]:
    return [leaf for _, leaf in leaves(args, "") if isinstance(leaf, torch.Tensor)]


class _Graph:
    """As in Nimble, a call checks nothing, and returns the same memory as the last."""

    def __init__(self, checked: CheckedCall, file: messages.CaptureFile) -> None:
        self._replay = Replay(checked)
        self._inputs = _tensors(own_buffers(checked.target.args, training=False))
        self._outputs: list[torch.Tensor] = []
        self._shapes: str | None = None
        weights = {
            name: tensor for name, tensor in self._replay.weights.tensors.items() if is_addressable(tensor)
        }
        graph = log.current().begin_capture(False, False)
        model = Slot("", checked.target.callable, key="")
        self._watched = WatchedGraph(
            graph, False, inputs=InputVariables(graph, list(weights.values()), [model])
        )
        memory = [_native.UsedMemory(tensor, name, is_input=True) for name, tensor in weights.items()]
        # Each replay fills the input buffers itself.
        memory += [_native.UsedMemory(buffer, "", is_input=False) for buffer in self._inputs]
        log.current().end_capture(graph, file.id, "", False, memory)
        self._log_shapes(self._inputs)

    def __call__(self, args: tuple[Any, ...]) -> Any:
        given = _tensors(args)
        self._log_shapes(given)
        # A copy of the buffers, which a backward pass may still need.
        self._inputs = [buffer.detach().clone() for buffer in self._inputs]
        for buffer, tensor in zip(self._inputs, given, strict=False):
            buffer.copy_(tensor)
        outputs = self._replay(self._inputs)
        if self._watched.outputs is None:
            self._outputs = [torch.empty_like(output) for output in outputs]
            self._watched.outputs = KeptOutputs(self._watched.id, self, self._outputs)
        self._watched.before_replay()
        return self._replay.form.build(list(map(_IntoBuffer.apply, outputs, self._outputs)))

    def _log_shapes(self, tensors: list[torch.Tensor]) -> None:
        shapes = ", ".join(f"{str(x.dtype).removeprefix('torch.')}{list(x.shape)}" for x in tensors)
        if shapes != self._shapes:
            self._shapes = shapes
            log.current().replay_arguments(self._watched.id, shapes)


class Nimble(torch.nn.Module):
    def __init__(self, original_module: torch.nn.Module) -> None:
        super().__init__()
        self.original_module = original_module
        self._graph: _Graph | None = None

    @property
    def prepared(self) -> bool:
        return self._graph is not None

    def prepare(
        self, dummy_inputs: Any, training: bool = False, use_multi_stream: bool = True, relaxed: bool = False
    ) -> None:
        model = self.original_module
        args = tuple(dummy_inputs) if isinstance(dummy_inputs, tuple | list) else (dummy_inputs,)
        modes = [(module, module.training) for module in model.modules()]
        model.train(training)
        try:
            options = Options(training, use_multi_stream, save_tensors=messages.settings()["save_tensors"])
            checked = CheckedCall(Target(model, args, {}), options)
        finally:
            for module, mode in modes:
                module.training = mode
        file = messages.CaptureFile("nimble")
        problem = ""
        # The tensors go into the log, which a forked process has yet to start.
        log.current()
        try:
            checked.check.save(file.path, in_process_log=True)
        except InputError as unsaved:
            problem = str(unsaved)
        file.announce(findings=checked.result["findings"], problem=problem)
        if error := checked.program.error:
            log.mark_reported(error)
            raise error
        self._graph = _Graph(checked, file)

    def forward(self, *args: Any) -> Any:
        if self._graph is None:
            raise RuntimeError("prepare() this Nimble module before calling it")
        return self._graph(args)
