"""Checking a call in the caller's own process, and noting what a replay of it needs."""

import contextlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from graphstep import _native
from graphstep._errors import InputError, Raised
from graphstep._inputs import run_inputs
from graphstep._prepare.constants import ModelConstants
from graphstep._prepare.errors import Finding
from graphstep._prepare.forms import ResultForm, in_keyword_order
from graphstep._program import Program, tensors_in_result
from graphstep._slots import Slot
from graphstep._state import NamedTensor, tensor_slots
from graphstep._target import Target
from graphstep._trees import map_tensors

NO_OP = -1


@dataclass(frozen=True)
class Options:
    training: bool = False
    multi_stream: bool = True
    fold_batch_norm: bool = False
    copy_outputs: bool = True
    save_tensors: bool = True


@dataclass
class BackwardPass:
    """The outputs that it starts from, and whose gradients it gives: inputs, then the model's leaves."""

    first_op: int
    outputs: list[int]
    seeds: list[torch.Tensor]
    inputs: list[int]
    leaves: list[torch.Tensor]


def name_of(model: Any) -> str:
    return str(getattr(model, "__qualname__", type(model).__name__))


def own_buffers(values: Any, training: bool) -> Any:
    """A tensor that stands in two places of an example need not do so in the calls that follow."""

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().clone().requires_grad_(training and tensor.requires_grad)

    return map_tensors(copy, values)


class _CallersProgram(Program):
    def __init__(self, target: Target, training: bool, inputs: Callable[[int], Sequence[Any]] | None) -> None:
        super().__init__()
        self.target, self._train = target, training
        self._input_source = ("inputs", inputs) if inputs else None
        self.error: BaseException | None = None
        self.form: ResultForm | None = None
        self.backward: BackwardPass | None = None
        self.changed_result = ""
        self._is_capture = False
        self._seeds: list[torch.Tensor] = []
        self._gradients: list[NamedTensor] = []

    @property
    def roots(self) -> list[Slot]:
        return self._roots

    def load(self, target: str, inputs: str, folder: str, train: bool, device: str = "cpu") -> None:
        self.on_gpu = torch.cuda.is_initialized()
        self._adopt(self.target, train, "auto")
        self.constants = ModelConstants(self._roots)
        # A cached cast of a weight would be taken for state, and miss later updates.
        self._exits.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
        torch.clear_autocast_cache()
        torch.set_autocast_cache_enabled(False)

    def _arguments(self, run: int, is_capture: bool) -> Any:
        # On a GPU the captured call is made once more, under a real capture.
        self._is_capture = is_capture and self.form is None
        args = self._given_args(run) if self._input_source else self.target.args
        seed = None if is_capture or self._input_source else run
        return run_inputs(own_buffers((args, self.target.kwargs), self._train), (), seed)

    def call(self, capturing: bool) -> Raised | None:
        # In a retrace, whose time does not matter.
        with self.constants.noting_code() if self.form else contextlib.nullcontext():
            return super().call(capturing)

    def _clear_gradients(self) -> None:
        pass

    def _with_gradients(self) -> bool:
        return self._train

    def _note_raised(self, error: BaseException) -> Raised:
        self.error = self.error or error
        return Raised.of(error)

    def _run_backward(self) -> None:
        outputs = {
            index: output.tensor
            for index, output in enumerate(tensors_in_result(self._result))
            if output.tensor.requires_grad
        }
        inputs = [index for index, entry in enumerate(self._inputs) if entry.tensor.requires_grad]
        leaves = {
            id(slot.value): slot for slot in reversed(tensor_slots(self._slots)) if slot.value.requires_grad
        }
        sources = [self._inputs[index] for index in inputs]
        sources += [NamedTensor(slot.name, slot.value) for slot in reversed(leaves.values())]
        first_op, gradients = _native.recorded_ops(), []
        if outputs and sources:
            _native.call_unrecorded(self._make_seeds, (list(outputs.values()),), {})
            gradients = _gradients(list(outputs.values()), [source.tensor for source in sources], self._seeds)
        found = [place for place, gradient in enumerate(gradients) if gradient is not None]
        self._gradients = [NamedTensor(f"the gradient of {sources[n].name}", gradients[n]) for n in found]
        if self._is_capture and found:
            self.backward = BackwardPass(
                first_op,
                list(outputs),
                self._seeds,
                [inputs[place] for place in found if place < len(inputs)],
                [sources[place].tensor for place in found if place >= len(inputs)],
            )

    def _make_seeds(self, outputs: list[torch.Tensor]) -> None:
        """The same in every run, since a graph's buffers are."""
        if [(seed.shape, seed.dtype) for seed in self._seeds] != [(out.shape, out.dtype) for out in outputs]:
            self._seeds = [torch.ones_like(out, memory_format=torch.contiguous_format) for out in outputs]

    def take_outputs(self) -> list[NamedTensor]:
        result, outputs = self._result, super().take_outputs()
        if self._is_capture and self.error is None:
            arguments = [slot.value for slot in self._roots + self._slots]
            self.form = ResultForm(result, [output.tensor for output in outputs], arguments)
        elif self.form is not None and self.error is None:
            self.changed_result = self.changed_result or self.form.changed_constant(result)
        gradients, self._gradients = self._gradients, []
        return outputs + gradients


def _gradients(
    outputs: list[torch.Tensor], sources: list[torch.Tensor], seeds: list[torch.Tensor]
) -> list[Any]:
    # A tensor's hooks run when the replayed gradient reaches it, so they must not be captured as well.
    hooks = [
        (source._backward_hooks, dict(source._backward_hooks)) for source in sources if source._backward_hooks
    ]
    for table, _ in hooks:
        table.clear()
    try:
        return list(torch.autograd.grad(outputs, sources, seeds, allow_unused=True))
    finally:
        for table, entries in hooks:
            table.update(entries)


class CheckedCall:
    """The outcome of `graphstep check` for one call."""

    def __init__(
        self,
        target: Target,
        options: Options,
        inputs: Callable[[int], Sequence[Any]] | None = None,
        once: bool = False,
    ) -> None:
        """`once` leaves out the warm-ups and the retraces."""
        if _native.recording():
            raise InputError("a model cannot be prepared while graphstep is recording a call")
        self.options, self.name = options, name_of(target.callable)
        with torch.inference_mode(False):
            args, kwargs = own_buffers((target.args, in_keyword_order(target.kwargs)), options.training)
            self.target = Target(target.callable, args, kwargs)
            self.program = _CallersProgram(self.target, options.training, inputs)
            settings = {
                "maker": "prepare",
                "target": self.name,
                "inputs": name_of(inputs) if inputs else "",
                "folder": os.getcwd(),
                "train": options.training,
                "timing": False,
                "save_tensors": options.save_tensors,
                "streams": 0 if options.multi_stream else 1,
            }
            if once:
                settings |= {"warm_ups": 0, "retraces": 0}
            self.check = _native.Check(self.program, json.dumps(settings), "")
            self.check.run()
        if self.program.error is not None and not isinstance(self.program.error, Exception):
            raise self.program.error
        self.result = json.loads(self.check.json())
        self.findings = [Finding.from_json(finding) for finding in self.result["findings"]]
        if changed := self.program.changed_result:
            fix = "Return it as a tensor, or compute it outside the model."
            self.findings.insert(
                0, Finding("frozen-value", "error", "observed", changed, fix, "", None, None, [])
            )

    @property
    def is_replayable(self) -> bool:
        return self.result["verdict"] == "replayable" and not self.program.changed_result

    def text(self) -> str:
        changed = self.program.changed_result
        return f"{changed}\n" if changed and self.result["verdict"] == "replayable" else self.check.text()

    def launchable(self) -> _native.PreparedModel:
        assert self.program.form is not None
        backward = self.program.backward
        return _native.PreparedModel(
            self.check,
            outputs=self.program.form.tensor_count,
            gradients=len(backward.inputs) + len(backward.leaves) if backward else 0,
            backward_op=backward.first_op if backward else NO_OP,
            seeds=backward.seeds if backward else [],
            fold_batch_norm=self.options.fold_batch_norm,
            streams=0 if self.options.multi_stream else 1,
            copy_outputs=self.options.copy_outputs,
        )
