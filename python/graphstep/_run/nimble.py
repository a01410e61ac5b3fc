"""`torch.cuda.Nimble`, as Nimble's fork of PyTorch has it, on top of graphstep's replay."""

from typing import Any

import torch

from graphstep._errors import InputError
from graphstep._prepare.checked import CheckedCall, Options
from graphstep._prepare.program import own_buffers
from graphstep._prepare.replay import Replay
from graphstep._run import events, findings
from graphstep._run.dead_inputs import DeadInputs, Operand
from graphstep._run.replays import ReplayWatch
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

    def __init__(self, checked: CheckedCall, file: events.CaptureFile) -> None:
        self._file, self._replay = file, Replay(checked)
        self._inputs = _tensors(own_buffers(checked.target.args, training=False))
        self._outputs: list[torch.Tensor] = []
        self._watch: ReplayWatch | None = None
        self._reported_change = False
        place = findings.place_in(findings.current_frames())
        weights = [item for item in self._replay.weights.tensors.items() if is_addressable(item[1])]
        self._dead_inputs = DeadInputs(
            [Operand(tensor, name, -1, place) for name, tensor in weights],
            [],
            [Slot("", checked.target.callable, key="")],
            file,
        )

    def __call__(self, args: tuple[Any, ...]) -> Any:
        given = _tensors(args)
        self._report_change(given)
        # A copy of the buffers, which a backward pass may still need.
        self._inputs = [buffer.detach().clone() for buffer in self._inputs]
        for buffer, tensor in zip(self._inputs, given, strict=False):
            buffer.copy_(tensor)
        outputs = self._replay(self._inputs)
        if self._watch is None:
            self._outputs = [torch.empty_like(output) for output in outputs]
            self._watch = ReplayWatch(self, self._dead_inputs, self._outputs, self._file)
        self._watch.before_replay()
        return self._replay.form.build(list(map(_IntoBuffer.apply, outputs, self._outputs)))

    def _report_change(self, given: list[torch.Tensor]) -> None:
        now, then = (
            [f"{str(x.dtype)[6:]}{list(x.shape)}" for x in tensors] for tensors in (given, self._inputs)
        )
        if now != then and not self._reported_change:
            self._reported_change = True
            findings.report(
                "changed-input",
                f"This call has {', '.join(now) or 'no tensor'}, but the model was prepared for "
                f"{', '.join(then)}. Nimble copies a call's tensors into its buffers unchecked, which "
                "broadcasts, converts or fails.",
                "Pad each batch to the prepared shape, or drop the last one.",
                findings.stack_from(findings.current_frames()),
                capture=self._file,
            )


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
            options = Options(training, use_multi_stream, save_tensors=events.settings()["save_tensors"])
            checked = CheckedCall(Target(model, args, {}), options)
        finally:
            for module, mode in modes:
                module.training = mode
        file = events.CaptureFile("nimble")
        problem = ""
        try:
            checked.check.save(file.path)
        except InputError as unsaved:
            problem = str(unsaved)
        file.announce(findings=checked.result["findings"], problem=problem)
        if error := checked.program.error:
            findings.mark_reported(error)
            raise error
        self._graph = _Graph(checked, file)

    def forward(self, *args: Any) -> Any:
        if self._graph is None:
            raise RuntimeError("prepare() this Nimble module before calling it")
        return self._graph(args)
