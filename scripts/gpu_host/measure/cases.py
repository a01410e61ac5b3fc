"""Whether `torch.cuda.graph` captures each model in tests/cases, and its replays equal eager calls."""

import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from graphstep._default_device import cuda_by_default
from graphstep._inputs import run_inputs
from graphstep._target import as_target, find_function
from graphstep._trees import leaves

from gpu_host import ROOT, Row
from gpu_host.measure.capturing import error_code, first_cause, first_line, on_side_stream

WARM_UPS = 2
REPLAYS = 4
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def file_of(task: str) -> Path:
    return ROOT / f"tests/cases/{task}.py"


def inputs_of(task: str) -> str | None:
    return f"{file_of(task)}:inputs" if "def inputs(" in file_of(task).read_text() else None


def _tensors_in(value: Any) -> list[torch.Tensor]:
    """Unlike PyTorch's pytrees, it looks inside dataclasses."""
    return [leaf.detach() for _, leaf in leaves(value, "") if isinstance(leaf, torch.Tensor)]


def _build(task: str) -> tuple[Callable[[int], Any], list[Arguments]]:
    """A function that makes the nth call, and the arguments of each call, as `graphstep check` has them."""
    random.seed(0)
    torch.manual_seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    target, inputs = f"{file_of(task)}:make", inputs_of(task)
    with cuda_by_default():
        model = as_target(find_function(target)(), target)
        given = [find_function(inputs)(run) if inputs else model.args for run in range(WARM_UPS + REPLAYS)]
    arguments = [
        run_inputs((tuple(args), model.kwargs), (), None if inputs or run == WARM_UPS else run)
        for run, args in enumerate(given)
    ]

    def call(run: int) -> Any:
        with torch.set_grad_enabled(getattr(model.callable, "training", True)):
            return model.callable(*arguments[run][0], **arguments[run][1])

    return call, arguments


def _eager_outputs(call: Callable[[int], Any], runs: int) -> list[list[torch.Tensor]]:
    outputs = []
    for run in range(runs):
        torch.cuda.manual_seed_all(run)
        outputs.append([output.cpu().clone() for output in _tensors_in(call(run))])
    return outputs


def _compare_replays(task: str, expected: list[list[torch.Tensor]]) -> None:
    call, arguments = _build(task)
    values = [[tensor.clone() for tensor in _tensors_in(each)] for each in arguments]
    with on_side_stream():
        _eager_outputs(call, WARM_UPS)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = call(WARM_UPS)
    for run in range(WARM_UPS, len(arguments)):
        for buffer, value in zip(_tensors_in(arguments[WARM_UPS]), values[run], strict=True):
            buffer.copy_(value)
        torch.cuda.manual_seed_all(run)
        graph.replay()
        actual = [output.cpu() for output in _tensors_in(outputs)]
        problem = f"replay {run - WARM_UPS + 1} differs from the eager call"
        torch.testing.assert_close(actual, expected[run], equal_nan=True, msg=problem)


def tasks() -> list[str]:
    return sorted(file.stem for file in (ROOT / "tests/cases").glob("*.py"))


def measure(task: str) -> Row:
    verdict = "failed"
    try:
        expected = _eager_outputs(_build(task)[0], WARM_UPS + REPLAYS)
        verdict = "not-replayable"
        _compare_replays(task, expected)
    except Exception as error:
        return {
            "verdict": verdict,
            "why": first_line(first_cause(error)),
            "code": error_code(first_cause(error)),
        }
    return {"verdict": "replayable"}
