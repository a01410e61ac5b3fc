"""cuDNN's batch norm, the steps of `SyncBatchNorm`, RMS norm, and softmax into a wider type."""

import math
from typing import Any

import torch
from torch import Tensor

from graphstep._virtual_gpu.library import add_out_variant, aten, kernel, widened


@kernel("cudnn_batch_norm")
def _cudnn_batch_norm(batch: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    # Written in place, the large result needs no copy into device memory.
    mean, inverse = (arguments[0].new_empty(0) for _ in range(2))
    results = torch.native_batch_norm(batch, *arguments, out=(torch.empty_like(batch), mean, inverse))
    return *results, batch.new_empty(0, dtype=torch.uint8)


@kernel("cudnn_batch_norm_backward")
def _cudnn_batch_norm_backward(batch: Tensor, gradient: Tensor, *arguments: Any) -> Any:
    *statistics, epsilon, _ = arguments
    return aten.native_batch_norm_backward(gradient, batch, *statistics, True, epsilon, [True] * 3)


def _other_axes(batch: Tensor) -> list[int]:
    return [0, *range(2, batch.dim())]


def _by_channel(values: Tensor, batch: Tensor) -> Tensor:
    return values.view(-1, *[1] * (batch.dim() - 2))


@kernel("batch_norm_stats")
def _statistics(batch: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(widened(batch), _other_axes(batch), correction=0)
    return mean, (variance + epsilon).rsqrt()


@kernel("batch_norm_gather_stats_with_counts")
def _gather_statistics(
    batch: Tensor,
    means: Tensor,
    inverse_deviations: Tensor,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    momentum: float,
    epsilon: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    total = counts.to(means.dtype).sum()
    shares = counts[:, None] / total
    mean = (means * shares).sum(0)
    # A rank with no samples has an inverse deviation of 0.
    spreads = (inverse_deviations.pow(-2) - epsilon + (means - mean).square()).masked_fill(shares == 0, 0)
    variance = (spreads * shares).sum(0)
    for running, new in ((running_mean, mean), (running_variance, variance * total / (total - 1))):
        if running is not None:
            running.lerp_(new.to(running.dtype), momentum)
    return mean, (variance + epsilon).rsqrt()


@kernel("batch_norm_gather_stats")
def _gather_equal_statistics(batch: Tensor, means: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    deviations, running_mean, running_variance, momentum, epsilon, count = arguments
    counts = means.new_full((len(means),), count)
    return _gather_statistics(
        batch, means, deviations, running_mean, running_variance, momentum, epsilon, counts
    )


@kernel("batch_norm_elemt")
def _normalize(
    batch: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, inverse: Tensor, epsilon: float
) -> Tensor:
    result = (batch - _by_channel(mean, batch)) * _by_channel(
        inverse if weight is None else inverse * weight, batch
    )
    return (result if bias is None else result + _by_channel(bias, batch)).to(batch.dtype)


@kernel("batch_norm_backward_reduce")
def _reduce_gradient(
    gradient: Tensor, batch: Tensor, mean: Tensor, inverse: Tensor, weight: Tensor | None, *wanted: bool
) -> tuple[Tensor | None, ...]:
    total = widened(gradient).sum(_other_axes(batch))
    along_deviation = (gradient * (batch - _by_channel(mean, batch))).sum(_other_axes(batch))
    dtype = total.dtype if weight is None else weight.dtype
    results = total, along_deviation, (along_deviation * inverse).to(dtype), total.to(dtype, copy=True)
    return tuple(
        result if is_wanted else None for result, is_wanted in zip(results, (wanted[0], *wanted), strict=True)
    )


@kernel("batch_norm_backward_elemt")
def _input_gradient(
    gradient: Tensor,
    batch: Tensor,
    mean: Tensor,
    inverse: Tensor,
    weight: Tensor | None,
    total: Tensor,
    along_deviation: Tensor,
    counts: Tensor,
) -> Tensor:
    count = counts.sum()
    slope = _by_channel(inverse.square() * along_deviation / count, batch)
    centred = gradient - _by_channel(total / count, batch) - (batch - _by_channel(mean, batch)) * slope
    return (centred * _by_channel(inverse if weight is None else inverse * weight, batch)).to(batch.dtype)


@kernel("_fused_rms_norm")
def _rms_norm(
    values: Tensor, shape: list[int], weight: Tensor | None, epsilon: float | None
) -> tuple[Tensor, Tensor]:
    wide = widened(values)
    epsilon = torch.finfo(wide.dtype).eps if epsilon is None else epsilon
    inverse = (wide.square().mean(list(range(-len(shape), 0)), keepdim=True) + epsilon).rsqrt()
    result = wide * inverse if weight is None else wide * inverse * weight
    return result.to(values.dtype).contiguous(), inverse


@kernel("_fused_rms_norm_backward")
def _rms_norm_backward(
    gradient: Tensor,
    values: Tensor,
    shape: list[int],
    inverse: Tensor,
    weight: Tensor | None,
    wanted: list[bool],
) -> tuple[Tensor | None, Tensor | None]:
    normalized, scaled = values * inverse, widened(gradient) if weight is None else widened(gradient) * weight
    along = (scaled * normalized).mean(list(range(-len(shape), 0)), keepdim=True)
    of_values = ((scaled - normalized * along) * inverse).to(values.dtype).contiguous() if wanted[0] else None
    if weight is None or not wanted[1]:
        return of_values, None
    rows = math.prod(values.shape[: -len(shape)])
    return of_values, (gradient * normalized).reshape(rows, *shape).sum(0).to(weight.dtype)


def _with_wider_results(name: str) -> None:
    forward, backward = getattr(aten, name).out, getattr(aten, f"{name}_backward_data").out
    result_name = backward._schema.arguments[-1].name

    @kernel(name)
    def softmax(scores: Tensor, dim: int, half_to_float: bool) -> Any:
        scores = scores.float() if half_to_float else scores
        return forward(scores, dim, False, out=scores.new_empty(scores.shape))

    @kernel(f"{name}_backward_data")
    def softmax_backward(gradient: Tensor, output: Tensor, dim: int, input_dtype: torch.dtype) -> Any:
        result = {result_name: gradient.new_empty(gradient.shape)}
        return backward(gradient, output, dim, gradient.dtype, **result).to(input_dtype)


add_out_variant("batch_norm_elemt.out", _normalize)
add_out_variant("cudnn_batch_norm.out", _cudnn_batch_norm)
_with_wider_results("_softmax")
_with_wider_results("_log_softmax")
