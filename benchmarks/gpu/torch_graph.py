"""Captures a target with torch.cuda.graph alone, in a process of its own, and prints the outcome as JSON."""

import argparse
import json
import os
import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from graphstep._default_device import cuda_by_default
from graphstep._inputs import run_inputs
from graphstep._target import as_target, find_function
from graphstep._trees import leaves

WARM_UPS = 2
REPLAYS = 4
TIMED_ROUNDS = 101
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for _, leaf in leaves(value, "") if isinstance(leaf, torch.Tensor)]


def build(target: str, inputs: str | None) -> tuple[Callable[[Arguments], Any], list[Arguments]]:
    """The model, and the arguments of each of its calls, as `graphstep check` makes them."""
    random.seed(0)
    torch.manual_seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    with cuda_by_default():
        model = as_target(find_function(target)(), target)
        given = [find_function(inputs)(run) if inputs else model.args for run in range(WARM_UPS + REPLAYS)]
    calls = [
        run_inputs((tuple(args), model.kwargs), (), None if inputs or run == WARM_UPS else run)
        for run, args in enumerate(given)
    ]

    def call(arguments: Arguments) -> Any:
        with torch.set_grad_enabled(getattr(model.callable, "training", True)):
            return model.callable(*arguments[0], **arguments[1])

    return call, calls


def capture(call: Callable[[Arguments], Any], calls: list[Arguments]) -> tuple[torch.cuda.CUDAGraph, Any]:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for arguments in calls[:WARM_UPS]:
            call(arguments)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        return graph, call(calls[WARM_UPS])


def feed(buffers: Arguments, values: list[torch.Tensor]) -> None:
    with torch.no_grad():
        for buffer, value in zip(tensors_in(buffers), values, strict=True):
            buffer.copy_(value)


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"


def judge(target: str, inputs: str | None) -> dict[str, str]:
    expected = []
    try:
        call, calls = build(target, inputs)
        for run, arguments in enumerate(calls):
            torch.cuda.manual_seed_all(run)
            expected.append([output.detach().clone() for output in tensors_in(call(arguments))])
        torch.cuda.synchronize()
    except Exception as error:
        return {"verdict": "failed", "why": first_line(error)}
    try:
        call, calls = build(target, inputs)
        values = [[tensor.detach().clone() for tensor in tensors_in(arguments)] for arguments in calls]
        # The warm-ups must leave the same state as they did above.
        seeds = iter(range(WARM_UPS))

        def seeded(arguments: Arguments) -> Any:
            if (seed := next(seeds, None)) is not None:
                torch.cuda.manual_seed_all(seed)
            return call(arguments)

        graph, outputs = capture(seeded, calls)
        for run in range(WARM_UPS, len(calls)):
            feed(calls[WARM_UPS], values[run])
            torch.cuda.manual_seed_all(run)
            graph.replay()
            actual = [output.detach() for output in tensors_in(outputs)]
            torch.testing.assert_close(
                actual, expected[run], equal_nan=True, msg=f"replay {run - WARM_UPS + 1} differs"
            )
    except Exception as error:
        return {"verdict": "not-replayable", "why": first_line(error)}
    return {"verdict": "replayable", "why": ""}


def time_replays(target: str, seconds: float) -> dict[str, float]:
    """As graphstep does: after an eager call and new inputs, from the launch until the GPU is idle."""
    call, calls = build(target, None)
    graph, _ = capture(call, calls)
    values = [tensor.clone() for tensor in tensors_in(calls[WARM_UPS])]
    times: list[int] = []
    deadline = time.monotonic() + seconds
    while len(times) < 3 or (len(times) < TIMED_ROUNDS and time.monotonic() < deadline):
        call(calls[0])
        feed(calls[WARM_UPS], values)
        torch.cuda.synchronize()
        start = time.perf_counter_ns()
        graph.replay()
        torch.cuda.synchronize()
        times.append(time.perf_counter_ns() - start)
    return {"median_ns": statistics.median(times), "runs": len(times)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("--inputs")
    parser.add_argument(
        "--time", type=float, metavar="SECONDS", help="time its replays instead of judging them"
    )
    arguments = parser.parse_args()
    with os.fdopen(os.dup(1), "w") as result:
        os.dup2(2, 1)
        json.dump(
            time_replays(arguments.target, arguments.time)
            if arguments.time
            else judge(arguments.target, arguments.inputs),
            result,
        )
    # A failed capture can leave PyTorch unable to shut down.
    os._exit(0)


if __name__ == "__main__":
    main()
