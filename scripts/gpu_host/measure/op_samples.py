"""The calls to measure: those in tests/op_table/calls.py, and the samples in PyTorch's OpInfo database.

A task is "OP/VARIANT/FIRST-END/", and the id of each of its rows begins with that.
"""

import functools
import itertools
import linecache
import runpy
import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from gpu_host import ROOT, Row
from gpu_host.measure.capturing import gpu_works, on_side_stream, tensors_in
from gpu_host.measure.ops import measure_call
from gpu_host.worker import Measurements

LABELLED = "labelled/"
HOST_OPERAND = "host-operand"


@functools.cache
def _database() -> dict[str, Any]:
    from torch.testing._internal.common_methods_invocations import op_db

    def unseeded(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return op(*args, **kwargs)

    # OpInfo seeds the generators around each random op, which no capture allows.
    for name, module in sys.modules.copy().items():
        if name.startswith("torch.testing") and "wrapper_set_seed" in vars(module):
            vars(module)["wrapper_set_seed"] = unseeded
    return {".".join(filter(None, [op.name, op.variant_test_name])): op for op in op_db}


def _tasks(*ranges: str) -> list[str]:
    return [f"{name}/{part}/" for part in ranges for name in _database()]


def first_tasks() -> list[str]:
    return [LABELLED, *_tasks("float32/0-1")]


def later_tasks() -> list[str]:
    return _tasks("float32/1-4", "bfloat16/0-2", f"{HOST_OPERAND}/0-3", "float32/4-20", "float32/20-100000")


def _labelled_calls() -> Measurements:
    file = str(ROOT / "tests/op_table/calls.py")
    with torch.device("cuda"):
        calls = runpy.run_path(file)["calls"]()
    for call in calls:
        source, _, label = linecache.getline(file, call.__code__.co_firstlineno).partition("  # ")
        operands = tensors_in([cell.cell_contents for cell in call.__closure__ or ()])
        name = source.strip().removeprefix("lambda: ").removesuffix(",")
        yield LABELLED + name, functools.partial(_with_label, label.strip(), call, operands)


def _with_label(label: str, call: Callable[[], Any], operands: list[torch.Tensor]) -> Row:
    return _measure(call, operands) | {"label": label}


def _measure(call: Callable[[], Any], operands: list[torch.Tensor]) -> Row:
    row = measure_call(call, operands)
    if "eager_error" in row and not gpu_works():
        row["error"] = row.pop("eager_error")
    return row


def _forward(op: Any, leaves: list[Any], structure: Any) -> Row:
    args, kwargs = pytree.tree_unflatten(leaves, structure)
    with torch.no_grad():
        return _measure(lambda: op(*args, **kwargs), tensors_in(leaves))


def _backward(op: Any, leaves: list[Any], structure: Any) -> Row:
    args, kwargs = pytree.tree_unflatten(leaves, structure)
    sources = [tensor for tensor in tensors_in(leaves) if tensor.requires_grad]

    def gradients() -> Any:
        outputs = [output for output in tensors_in(op(*args, **kwargs)) if output.requires_grad]
        return torch.autograd.grad(
            outputs, sources, [output.detach() for output in outputs], allow_unused=True
        )

    return _measure(gradients, tensors_in(leaves))


def _opinfo_samples(task: str) -> Measurements:
    name, variant, numbers, _ = task.split("/")
    op, (first, end) = _database()[name], map(int, numbers.split("-"))
    supported = op.supported_dtypes("cuda")
    wanted = [torch.bfloat16] if variant == "bfloat16" else [torch.float32, torch.complex64, torch.int64]
    dtype = next((dtype for dtype in wanted if dtype in supported), None)
    if dtype is None:
        return
    trains = (
        op.supports_autograd and dtype in op.supported_backward_dtypes("cuda") and variant != HOST_OPERAND
    )
    torch.manual_seed(0)
    samples = op.sample_inputs("cuda", dtype, requires_grad=trains)
    for number, sample in itertools.islice(enumerate(samples), first, end):
        leaves, structure = pytree.tree_flatten(((sample.input, *sample.args), sample.kwargs))
        if variant != HOST_OPERAND:
            yield f"{task}{number}", functools.partial(_forward, op, leaves, structure)
            if trains:
                yield f"{task}{number} backward", functools.partial(_backward, op, leaves, structure)
            continue
        places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
        for place in places if len(places) > 1 else ():
            on_host = [*leaves[:place], torch.ones((), dtype=leaves[place].dtype), *leaves[place + 1 :]]
            yield f"{task}{number} operand {place}", functools.partial(_forward, op, on_host, structure)


def measure(task: str) -> Measurements:
    warnings.simplefilter("ignore")
    # Leaves made on another stream would tie the backward pass to it.
    with on_side_stream():
        yield from _labelled_calls() if task == LABELLED else _opinfo_samples(task)
