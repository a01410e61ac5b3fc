"""Capturing with PyTorch alone, thousands of times in one process."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils import _pytree as pytree

CAPTURES_BETWEEN_CLEANUPS = 50
_captures = itertools.count(1)
# On older releases, the allocators go on pointing at a graph whose capture failed.
_failed_graphs: list[torch.cuda.CUDAGraph] = []


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"


def first_cause(error: BaseException) -> BaseException:
    """Ending a broken capture raises too, but says only that something failed earlier."""
    return first_cause(error.__context__) if error.__context__ else error


def error_code(error: BaseException) -> int:
    """CUDA's, or 0 if PyTorch objected before CUDA could."""
    return int(getattr(error, "error_code", 0))


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def distance(expected: torch.Tensor, actual: torch.Tensor) -> float:
    """The largest difference, over the largest finite magnitude in `expected`. Two NaNs are equal."""
    if expected.shape != actual.shape:
        return float("inf")
    left, right = (tensor.detach().cpu().to_dense().to(torch.complex128) for tensor in (expected, actual))
    differs = (left != right) & ~(left.isnan() & right.isnan())
    if not differs.any():
        return 0.0
    largest = (left - right).abs()[differs].nan_to_num(float("inf"), float("inf")).max()
    return float(largest / left.abs().nan_to_num(0, 0).max())


@functools.cache
def _side_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


@contextlib.contextmanager
def on_side_stream() -> Iterator[None]:
    torch.cuda.synchronize()
    with torch.cuda.stream(_side_stream()):
        yield


def capture(call: Callable[[], Any], keep_graph: bool = False) -> tuple[torch.cuda.CUDAGraph, Any]:
    """On the current stream. Unlike `torch.cuda.graph`, it keeps cached memory and cleans up a failure."""
    # Each graph leaves a pool behind, and a capture cannot make room for itself.
    if next(_captures) % CAPTURES_BETWEEN_CLEANUPS == 0:
        torch.cuda.empty_cache()
    graph, pool = torch.cuda.CUDAGraph(keep_graph), torch.cuda.graph_pool_handle()
    torch.cuda.synchronize()
    graph.capture_begin(pool=pool)
    try:
        try:
            result = call()
        finally:
            graph.capture_end()
    except Exception:
        _failed_graphs.append(graph)
        for release in ("_cuda_endAllocateToPool", "_cuda_releasePool"):
            # Newer releases have done so already.
            with contextlib.suppress(RuntimeError, AttributeError):
                getattr(torch._C, release)(0, pool)
        raise
    return graph, result


def gpu_works() -> bool:
    """Whether a small graph and a random op still work. On 2.11 that graph is what frees the generator."""
    try:
        with on_side_stream():
            x = torch.ones(8, device="cuda")
            graph, doubled = capture(lambda: x * 2)
            graph.replay()
            torch.rand(8, device="cuda")
            return torch.equal(doubled.cpu(), (x * 2).cpu())
    except Exception:
        return False
