"""Raw material from a real GPU, for tests that run without one. It is left in the current folder."""

import json
import runpy
from collections.abc import Callable
from ctypes import c_void_p
from pathlib import Path
from typing import Any

import torch

from gpu_host import ROOT, Row
from gpu_host.measure.capturing import capture, on_side_stream
from gpu_host.measure.cupti import record_launches
from gpu_host.measure.stream_rules import load_library

_VERBOSE_DOT = 1


def _cupti(name: str, graph: torch.cuda.CUDAGraph, call: Callable[[], Any]) -> None:
    Path(f"{name}.cupti.json").write_text(json.dumps(record_launches(graph, call)))


def _dump(name: str, graph: torch.cuda.CUDAGraph, call: Callable[[], Any]) -> None:
    print_dot = load_library("cudart").cudaGraphDebugDotPrint
    if code := print_dot(c_void_p(graph.raw_cuda_graph()), f"{name}.dot".encode(), _VERBOSE_DOT):
        raise RuntimeError(f"cudaGraphDebugDotPrint gave error {code}")


def _kineto(name: str, graph: torch.cuda.CUDAGraph, call: Callable[[], Any]) -> None:
    with torch.profiler.profile(activities=torch.profiler.supported_activities()) as profile:
        graph.instantiate()
        for action in (graph.replay, graph.replay, call):
            action()
            torch.cuda.synchronize()
    profile.export_chrome_trace(f"{name}.kineto.json")


def _allocator_snapshots() -> None:
    """Two graphs in one pool, a tensor that crosses streams, and an input that is freed under a graph."""

    def snapshot(stage: str) -> None:
        torch.cuda.memory._dump_snapshot(f"allocator-{stage}.pickle")

    torch.cuda.memory._record_memory_history(stacks="python")
    x, side = torch.ones(1 << 18, device="cuda"), torch.cuda.Stream()
    first, second = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(first):
        shared = x.sin()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            branch = shared.cos()
        shared.record_stream(side)
        del shared
        torch.cuda.current_stream().wait_stream(side)
        outputs = [branch.tanh().repeat(8)]
    snapshot("1-captured")
    with torch.cuda.graph(second, pool=first.pool()):
        outputs.append(outputs[0].exp().sum())
    snapshot("2-pool-shared")
    del x, branch
    outputs.append(torch.zeros(1 << 18, device="cuda"))
    snapshot("3-input-freed")
    first.replay()
    second.replay()
    snapshot("4-replayed")
    first.reset()
    second.reset()
    torch.cuda.empty_cache()
    snapshot("5-reset")


_RECORDERS = {"cupti": _cupti, "dump": _dump, "kineto": _kineto}
GRAPHS = ROOT / "tests/models/small_graphs.py"


def tasks() -> list[str]:
    models = ("forked", "matmul_and_attention")
    return ["allocator", *(f"{model}/{kind}" for kind in _RECORDERS for model in models)]


def measure(task: str) -> Row:
    if task == "allocator":
        _allocator_snapshots()
        return {}
    name, kind = task.split("/")
    with on_side_stream():
        with torch.device("cuda"):
            model, args = runpy.run_path(str(GRAPHS))[name]()
        model(*args)
        graph, _outputs = capture(lambda: model(*args), keep_graph=True)
        _RECORDERS[kind](name, graph, lambda: model(*args))
    return {}
