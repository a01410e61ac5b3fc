"""Inductor's code counts on the sizes and strides of CUDA's results, where the CPU's kernels give others."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from graphstep import _native
from graphstep._compat import hooks
from graphstep._virtual_gpu.library import kernel_around

_MAXIMUM = 2


def _restride(result: Tensor, strides: list[int]) -> None:
    result.set_(result.new_empty_strided(result.shape, strides).copy_(result))  # type: ignore[call-overload]


@hooks.wrap("torch._C._dynamo.guards", "assert_size_stride")
def _assert_layout(original: hooks.Function, result: Tensor, sizes: Any, strides: Any, *op: str) -> Any:
    """Only for PyTorch's own ops. A custom op with a wrong fake kernel fails on a GPU too."""
    is_builtin = "".join(op).startswith("torch.ops.aten.") and result.is_cuda and result.shape == tuple(sizes)
    if is_builtin and any(
        size > 1 and a != b for size, a, b in zip(sizes, result.stride(), strides, strict=True)
    ):
        _native.call_unlogged(_restride, result, strides)
    return original(result, sizes, strides, *op)


@kernel_around("_embedding_bag", "_embedding_bag_forward_only")
def _embedding_bag(
    original: Callable[..., Any], weight: Tensor, indices: Tensor, offsets: Tensor, *options: Any
) -> tuple[Tensor, ...]:
    output, bags, sizes, largest = original(weight, indices, offsets, *options)
    if bags.shape != indices.shape:
        positions = torch.arange(len(indices), dtype=offsets.dtype, device=offsets.device)
        bags = (torch.searchsorted(offsets, positions, right=True) - 1).to(indices.dtype)
    sizes = torch.cat([sizes, sizes.new_zeros(len(offsets) - len(sizes))])
    return output, bags, sizes, largest if options[1:2] == (_MAXIMUM,) else indices.new_empty(0)
