"""One call at batch 1, each contender in turns with `torch.cuda.graph` in the same process."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from graphstep._default_device import cuda_by_default
from graphstep._target import find_function

from gpu_host import ROOT, Row
from gpu_host.measure.capturing import distance, on_side_stream

MODELS = {
    "inception_v3": "tests/models/zoo.py:inception_v3",
    "nasnet_large": "tests/models/zoo.py:nasnet_large",
    "branchy_cnn": "sample_models/branchy_cnn.py:make",
}
PEER = "torch.cuda.graph"
MOST_ROUNDS = 101
SECONDS = 5
Call = Callable[[torch.Tensor], Any]


def prepared_tasks() -> list[str]:
    return [f"{model}/prepare" for model in MODELS]


def compiled_tasks() -> list[str]:
    return [f"{model}/reduce-overhead" for model in MODELS]


def _graphed(model: Call, example: torch.Tensor) -> Call:
    """Like the others, it copies its input in. Like `prepare`, it copies its output out."""
    static_input, graph = example.clone(), torch.cuda.CUDAGraph()
    with on_side_stream():
        model(static_input)
    with torch.cuda.graph(graph):
        static_output = model(static_input)

    def call(x: torch.Tensor) -> Any:
        static_input.copy_(x)
        graph.replay()
        return static_output.clone()

    return call


def _contenders(kind: str, model: Call, x: torch.Tensor) -> dict[str, Call]:
    if kind == "reduce-overhead":
        compiled = torch.compile(model, mode=kind)
        # Its first calls free cuBLAS's workspaces, which would pull one from under an earlier graph.
        for _ in range(3):
            compiled(x)
        return {kind: compiled}
    import graphstep

    return {
        "eager": model,
        "prepare on one stream": graphstep.prepare(model, (x,), multi_stream=False),
        "prepare on streams": graphstep.prepare(model, (x,)),
    }


@torch.no_grad()
def measure(task: str) -> Row:
    name, kind = task.split("/")
    build = find_function(f"{ROOT}/{MODELS[name]}")
    with cuda_by_default():
        model, (x,) = build()
    contenders = _contenders(kind, model, x) | {PEER: _graphed(model, x)}
    distances = {title: distance(model(x), call(x)) for title, call in contenders.items()}
    times: dict[str, list[int]] = {title: [] for title in contenders}
    deadline = time.monotonic() + SECONDS
    while len(times[PEER]) < 3 or (len(times[PEER]) < MOST_ROUNDS and time.monotonic() < deadline):
        for title, call in contenders.items():
            torch.cuda.synchronize()
            began = time.perf_counter_ns()
            call(x)
            torch.cuda.synchronize()
            times[title].append(time.perf_counter_ns() - began)
    medians = {title: statistics.median(values) for title, values in times.items()}
    speedups = {title: medians[PEER] / median for title, median in medians.items() if title != PEER}
    return {"rounds": len(times[PEER]), "median_ns": medians, "speedup": speedups, "distance": distances}
