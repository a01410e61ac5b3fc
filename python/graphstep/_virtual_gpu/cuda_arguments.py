"""Ops whose CUDA kernel takes a type or an option that the CPU's refuses."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from graphstep._virtual_gpu.library import kernel_around

Original = Callable[..., Any]


def _stored(result: Tensor, out: Tensor | None) -> Tensor:
    return result if out is None else out.resize_(result.shape).copy_(result)


@kernel_around("abs.out")
def _abs(original: Original, values: Tensor, *, out: Tensor) -> Any:
    return _stored(values, out) if values.dtype == torch.bool else original(values, out=out)


@kernel_around("trace")
def _trace(original: Original, matrix: Tensor) -> Any:
    return original(matrix.long() if matrix.dtype == torch.bool else matrix)


@kernel_around("histc", "histc.out")
def _histogram(original: Original, values: Tensor, *settings: Any, **out: Tensor) -> Any:
    if values.is_floating_point():
        return original(values, *settings, **out)
    return _stored(values.double().histc(*settings).to(values.dtype), out.get("out"))


@kernel_around("nansum", "nansum.out")
def _nansum(original: Original, values: Tensor, *axes: Any, **options: Any) -> Any:
    if values.is_complex():
        return torch.sum(values.masked_fill(values.isnan(), 0), *axes or [None], **options)
    return original(values, *axes, **options)


@kernel_around("_linalg_svd", "_linalg_svd.U")
def _svd(original: Original, *arguments: Any, driver: str | None = None, **results: Tensor) -> Any:
    return original(*arguments, **results)
