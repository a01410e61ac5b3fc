"""One captured call, replayed as an ordinary function or as a step in autograd."""

from collections.abc import Sequence
from typing import Any

import torch

from graphstep import _compat, _native
from graphstep._errors import InputError
from graphstep._prepare.checked import CheckedCall
from graphstep._prepare.errors import MismatchError
from graphstep._prepare.weights import Weights
from graphstep._program import argument_leaves
from graphstep._state import is_addressable


class Replay:
    def __init__(self, checked: CheckedCall) -> None:
        program, options = checked.program, checked.options
        assert program.form is not None
        self.checked, self.form, self.backward = checked, program.form, program.backward
        self.native = native = _native.call_unlogged(checked.launchable)
        self.weights = Weights(program.roots, native, options.training, program.stores)
        examples = argument_leaves(checked.target.args, checked.target.kwargs)
        self.wants_gradient = [leaf.requires_grad for _, leaf in examples if isinstance(leaf, torch.Tensor)]
        ports = range(len(self.wants_gradient))
        self._written = [port for port in ports if native.forward_writes(native.input_storage(port))]
        self._written_weights = sorted(program.written & self.weights.tensors.keys())

        # Autograd must know what the backward pass reads, to object if it is written in the meantime.
        self._read_inputs = [port for port in ports if native.backward_reads(native.input_storage(port))]
        self._read_outputs = [
            port
            for port in range(self.form.tensor_count)
            if native.backward_reads(native.output_storage(port))
        ]
        self._read_weights = [
            name for name, storage in self.weights.storages().items() if native.backward_reads(storage)
        ]
        names = {id(tensor): name for name, tensor in self.weights.tensors.items()}
        # One that only lent its shape has no name, and stays the tensor that it was.
        self._leaves = (
            [(names.get(id(leaf), ""), leaf) for leaf in self.backward.leaves] if self.backward else []
        )

    def fits_layouts(self, inputs: list[torch.Tensor]) -> bool:
        """Whether a write goes to the input or to a copy, as after `contiguous()`, depends on its strides."""
        program = self.checked.program
        for port in range(len(inputs)) if program.asks_for_strides else self._written:
            if is_addressable(inputs[port]) and inputs[port].stride() != program.input_strides[port]:
                return False
        if not self._written:
            return True
        memory = [_compat.storage_id(tensor) if is_addressable(tensor) else id(tensor) for tensor in inputs]
        return all(memory.count(memory[port]) == 1 for port in self._written)

    def __call__(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        if self.backward is None or not torch.is_grad_enabled():
            outputs = self.forward(inputs)[0]
        else:
            leaves = [self.weights.tensors.get(name, leaf) for name, leaf in self._leaves]
            outputs = list(_Step.apply(self, *inputs, *leaves))  # type: ignore[no-untyped-call]
        program = self.checked.program
        for output, port in program.returned_inputs.items():
            outputs[output] = inputs[port]
        if program.stores and program.stored_form:
            for store, value in zip(program.stores, program.stored_form.build(outputs), strict=True):
                store.put(value)
        return outputs

    def forward(self, inputs: Sequence[torch.Tensor]) -> tuple[list[torch.Tensor], Any]:
        try:
            launched = self.native.forward(inputs)
        except InputError as error:
            raise MismatchError(str(error)) from None
        written = [inputs[port] for port in self._written] + [
            self.weights.tensors[name] for name in self._written_weights
        ]
        if written:
            torch.autograd.graph.increment_version(written)
        return launched

    def read_by_backward(
        self, inputs: Sequence[torch.Tensor], outputs: list[torch.Tensor]
    ) -> list[torch.Tensor]:
        return [
            *(inputs[port] for port in self._read_inputs),
            *(outputs[port] for port in self._read_outputs),
            *(self.weights.tensors[name] for name in self._read_weights),
        ]


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, replay: Replay, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        assert replay.backward is not None
        inputs = tensors[: len(replay.wants_gradient)]
        ctx.replay = replay
        ctx.has_sparse_source = any(
            tensor.requires_grad and tensor.layout != torch.strided for tensor in tensors
        )
        outputs, ctx.saved = replay.forward(inputs)
        ctx.save_for_backward(*replay.read_by_backward(inputs, outputs))
        ctx.set_materialize_grads(False)
        seeded = set(replay.backward.outputs)
        ctx.mark_non_differentiable(*(output for port, output in enumerate(outputs) if port not in seeded))
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "A prepared model has no second derivatives, so create_graph=True cannot be used"
            )
        replay, _ = ctx.replay, ctx.saved_tensors
        retained = _compat.backward_keeps_graph()
        given = [seeds[port] for port in replay.backward.outputs]
        dense = [None if seed is None else seed.to_dense() for seed in given]
        if ctx.has_sparse_source and any(seed is not None and seed.layout != torch.strided for seed in given):
            raise MismatchError(
                "a sparse gradient cannot be passed back to a sparse input or weight of a prepared model; "
                "return the result's values() or to_dense()"
            )
        gradients = replay.native.backward(dense, ctx.saved, retained)
        of_inputs = dict(zip(replay.backward.inputs, gradients, strict=False))
        return None, *map(of_inputs.get, range(len(replay.wants_gradient))), *gradients[len(of_inputs) :]
