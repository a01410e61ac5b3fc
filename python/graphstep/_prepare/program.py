"""The caller's model as the engine drives it, noting what a replay of its call needs."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch

from graphstep import _compat, _native
from graphstep._errors import InputError, Raised
from graphstep._inputs import run_inputs
from graphstep._prepare.forms import ResultForm
from graphstep._prepare.stores import Contents, Store
from graphstep._program import Program, argument_leaves, tensors_in_result
from graphstep._slots import Slot
from graphstep._state import NamedTensor, is_addressable, tensor_slots, version_of
from graphstep._target import Target
from graphstep._trees import map_tensors


@dataclass
class BackwardPass:
    """The outputs that it starts from, and whose gradients it gives: inputs, then the model's leaves."""

    first_op: int
    outputs: list[int]
    seeds: list[torch.Tensor]
    inputs: list[int]
    leaves: list[torch.Tensor]


def own_buffers(values: Any, training: bool) -> Any:
    """A tensor that stands in two places of an example need not do so in the calls that follow."""

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().clone().requires_grad_(training and tensor.requires_grad)

    return map_tensors(copy, values)


def layout_of(tensor: torch.Tensor) -> tuple[Any, ...] | None:
    if not is_addressable(tensor):
        return None
    return tensor.shape, tensor.stride(), tensor.storage_offset(), _compat.storage_id(tensor)


class CallersProgram(Program):
    def __init__(self, target: Target, training: bool, inputs: Callable[[int], Sequence[Any]] | None) -> None:
        super().__init__()
        self.target, self._train = target, training
        self._input_source = ("inputs", inputs) if inputs else None
        self.error: BaseException | None = None
        self.form: ResultForm | None = None
        self.backward: BackwardPass | None = None
        self.stores: list[Store] = []
        self.stored_form: ResultForm | None = None
        # The outputs that are inputs themselves, and the model's tensors that autograd saw written.
        self.returned_inputs: dict[int, int] = {}
        self.written: set[str] = set()
        self.changed_result = self.changed_argument = ""
        self.reshapes_input = False
        self.input_strides: list[tuple[int, ...] | None] = []
        self._stored: list[tuple[Store, Slot]] = []
        self._is_capture = False
        self._seeds: list[torch.Tensor] = []
        self._gradients: list[NamedTensor] = []

    @property
    def python_change(self) -> str:
        """What the call does to its arguments that is no write to a tensor's memory, as a predicate."""
        if self.changed_argument:
            return f"sets or removes {self.changed_argument}"
        return "changes an input's shape or strides in place" if self.reshapes_input else ""

    @property
    def roots(self) -> list[Slot]:
        return self._roots

    def load(self, target: str, inputs: str, folder: str, train: bool, device: str = "cpu") -> None:
        self.on_gpu = torch.cuda.is_initialized()
        self._adopt(self.target, train, "auto")
        # A cached cast of a weight would be taken for state, and miss later updates.
        self._exits.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
        torch.clear_autocast_cache()
        torch.set_autocast_cache_enabled(False)

    def _arguments(self, run: int, is_capture: bool) -> Any:
        # On a GPU the captured call is made once more, under a real capture.
        self._is_capture = is_capture and self.form is None
        args = self._given_args(run) if self._input_source else self.target.args
        seed = None if is_capture or self._input_source else run
        return run_inputs(own_buffers((args, self.target.kwargs), self._train), (), seed, self._variation)

    def _call_model(self) -> None:
        before, self._stored = Contents(self._roots), []
        arguments = argument_leaves(self._args, self._kwargs)
        versions = [(slot, version_of(slot.value)) for slot in tensor_slots(self._slots)]
        layouts = [layout_of(entry.tensor) for entry in self._inputs]
        super()._call_model()
        self._stored = before.stored_since()
        if self._is_capture:
            self.written = {slot.name for slot, version in versions if version_of(slot.value) != version}
            self.reshapes_input = layouts != [layout_of(entry.tensor) for entry in self._inputs]
            self.input_strides = [layout and layout[1] for layout in layouts]
            now = {(path, id(leaf)) for path, leaf in argument_leaves(self._args, self._kwargs)}
            changes = now ^ {(path, id(leaf)) for path, leaf in arguments}
            self.changed_argument = min((path for path, _ in changes), default="")

    def _outputs(self) -> list[NamedTensor]:
        stored = (tensors_in_result(slot.value, slot.name) for _, slot in self._stored)
        return [*tensors_in_result(self._result), *(tensor for some in stored for tensor in some)]

    def vary_inputs_less(self) -> None:
        super().vary_inputs_less()
        self.error = None

    def _clear_gradients(self) -> None:
        pass

    def _with_gradients(self) -> bool:
        return self._train

    def _note_raised(self, error: BaseException) -> Raised:
        if "leaf Variable" in str(error) and any(entry.tensor.requires_grad for entry in self._inputs):
            raise InputError(
                "the call writes in place to an input or a weight that needs a gradient, which a "
                "prepared model cannot; look for inplace=True in its first layer"
            ) from error
        self.error = self.error or error
        return Raised.of(error)

    def _run_backward(self) -> None:
        outputs = {
            index: output.tensor
            for index, output in enumerate(self._outputs())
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
            tensors = [source.tensor for source in sources]
            gradients = _gradients(list(outputs.values()), tensors, self._seeds, self._tracing())
        found = [place for place, gradient in enumerate(gradients) if gradient is not None]
        self._gradients = [NamedTensor(f"the gradient of {sources[n].name}", gradients[n]) for n in found]
        if self._is_capture and gradients:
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
            self._seeds = [_ones_like(out) for out in outputs]

    def take_outputs(self) -> list[NamedTensor]:
        result, outputs, stored = self._result, self._outputs(), self._stored
        self._result, self._stored = None, []
        if self._is_capture and self.error is None:
            tensors = [output.tensor for output in outputs]
            shared = [slot.value for slot in self._roots + self._slots]
            self.form = ResultForm(result, tensors, shared)
            self.stores = [store for store, _ in stored]
            self.stored_form = ResultForm([slot.value for _, slot in stored], tensors, shared)
            ports = {id(entry.tensor): port for port, entry in enumerate(self._inputs)}
            self.returned_inputs = {
                n: ports[id(tensor)] for n, tensor in enumerate(tensors) if id(tensor) in ports
            }
        elif self.form is not None and self.error is None:
            self.changed_result = self.changed_result or self.form.changed_constant(result)
        gradients, self._gradients = self._gradients, []
        return outputs + gradients


def _ones_like(output: torch.Tensor) -> torch.Tensor:
    """Dense, also for a sparse result, whose gradient may have another number of entries in each call."""
    return torch.ones(output.shape, dtype=output.dtype, device=output.device)


def _gradients(
    outputs: list[torch.Tensor],
    sources: list[torch.Tensor],
    seeds: list[torch.Tensor],
    tracing: AbstractContextManager[None],
) -> list[Any]:
    # A tensor's hooks run when the replayed gradient reaches it, so they must not be captured as well.
    hooks = [
        (source._backward_hooks, dict(source._backward_hooks)) for source in sources if source._backward_hooks
    ]
    for table, _ in hooks:
        table.clear()
    try:
        # As a training loop's backward pass is, it is outside the forward pass's autocast.
        with _compat.disabled_autocast(), tracing:
            return list(torch.autograd.grad(outputs, sources, seeds, allow_unused=True))
    finally:
        for table, entries in hooks:
            table.update(entries)
