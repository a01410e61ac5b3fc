"""cuDNN's convolutions, samplers and CTC loss, products into a wider type, and LU without pivoting."""

from typing import Any

import torch
from torch import Tensor

from graphstep._virtual_gpu.library import add_out_variant, aten, kernel


@kernel("cudnn_convolution")
def _convolution(
    values: Tensor,
    weight: Tensor,
    padding: list[int],
    stride: list[int],
    dilation: list[int],
    groups: int,
    *_: bool,
) -> Any:
    return aten.convolution(values, weight, None, stride, padding, dilation, False, [0] * len(stride), groups)


@kernel("cudnn_convolution_transpose")
def _transposed_convolution(values: Tensor, weight: Tensor, *settings: Any) -> Any:
    padding, output_padding, stride, dilation, groups = settings[:5]
    return aten.convolution(values, weight, None, stride, padding, dilation, True, output_padding, groups)


@kernel("cudnn_convolution_relu")
def _convolution_relu(values: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any) -> Tensor:
    return torch.conv2d(values, weight, bias, *settings).relu_()


@kernel("cudnn_convolution_add_relu")
def _convolution_add_relu(
    values: Tensor, weight: Tensor, added: Tensor, alpha: float | None, bias: Tensor | None, *settings: Any
) -> Tensor:
    return (
        torch.conv2d(values, weight, bias, *settings).add_(added, alpha=1 if alpha is None else alpha).relu_()
    )


@kernel("_conv_depthwise2d", "conv_depthwise3d")
def _depthwise(values: Tensor, weight: Tensor, size: list[int], bias: Tensor | None, *settings: Any) -> Any:
    return aten.convolution(values, weight, bias, *settings, False, [0] * len(size), values.shape[1])


@kernel("cudnn_grid_sampler")
def _grid_sampler(values: Tensor, grid: Tensor) -> Any:
    return aten.grid_sampler_2d(values, grid, 0, 0, True)


@kernel("cudnn_grid_sampler_backward")
def _grid_sampler_backward(values: Tensor, grid: Tensor, gradient: Tensor) -> Any:
    return aten.grid_sampler_2d_backward(gradient, values, grid, 0, 0, True, [True, True])


@kernel(
    "_use_cudnn_ctc_loss", "_use_cudnn_ctc_loss.Tensor", "_use_miopen_ctc_loss", "_use_miopen_ctc_loss.Tensor"
)
def _declining(*arguments: Any) -> bool:
    return False


@kernel("_cudnn_ctc_loss", "_cudnn_ctc_loss.Tensor")
def _ctc_loss(scores: Tensor, targets: Tensor, *settings: Any) -> tuple[Tensor, Tensor]:
    """Returns each sequence's loss, and the gradient of that."""
    *lengths, blank, _, zero_infinity = settings
    operands = scores, targets.to(scores.device), *lengths
    losses, alphas = aten._ctc_loss(*operands, blank, zero_infinity)
    seeds = torch.ones_like(losses)
    return losses, aten._ctc_loss_backward(seeds, *operands, losses, alphas, blank, zero_infinity)


@kernel("cudnn_affine_grid_generator")
def _affine_grid(matrices: Tensor, *size: int) -> Any:
    return aten.affine_grid_generator(matrices, size, True)


@kernel("cudnn_affine_grid_generator_backward")
def _affine_grid_backward(gradient: Tensor, *size: int) -> Any:
    return aten.affine_grid_generator_backward(gradient, size, True)


@kernel("linalg_lu_factor_ex")
def _lu_factor(matrices: Tensor, *, pivot: bool = True, check_errors: bool = False) -> Any:
    pivots, failures = (matrices.new_empty(0, dtype=torch.int32) for _ in range(2))
    if pivot:
        results = {"LU": matrices.new_empty(0), "pivots": pivots, "info": failures}
        return aten.linalg_lu_factor_ex.out(matrices, check_errors=check_errors, **results)
    factors, steps = matrices.mT.contiguous().mT.clone(), min(matrices.shape[-2:])
    for step in range(steps):
        column = factors[..., step + 1 :, step : step + 1].div_(
            factors[..., step : step + 1, step : step + 1]
        )
        factors[..., step + 1 :, step + 1 :].sub_(column * factors[..., step : step + 1, step + 1 :])
    pivots = torch.arange(1, steps + 1, dtype=torch.int32, device=matrices.device).repeat(
        *matrices.shape[:-2], 1
    )
    # LAPACK's `info`: the first zero on the diagonal, counted from 1.
    regular = factors.diagonal(dim1=-2, dim2=-1).ne(0).cumprod(-1).sum(-1, dtype=torch.int32)
    failures = (regular + 1) * (regular < steps)
    if check_errors:
        aten._linalg_check_errors(failures, "torch.linalg.lu_factor_ex", is_matrix=matrices.dim() == 2)
    return factors, pivots, failures


@kernel("linalg_lu")
def _lu(matrices: Tensor, *, pivot: bool = True) -> Any:
    return aten.lu_unpack(*_lu_factor(matrices, pivot=pivot)[:2], unpack_pivots=pivot)


def _with_result_type(name: str) -> None:
    @kernel(f"{name}.dtype")
    def product(*arguments: Any, **scales: Any) -> Any:
        *operands, dtype = arguments
        return getattr(aten, name).default(*(operand.to(dtype) for operand in operands), **scales)

    add_out_variant(f"{name}.dtype_out", product)


for _name in ("mm", "bmm", "addmm", "baddbmm"):
    _with_result_type(_name)
add_out_variant("cudnn_convolution.out", _convolution)
add_out_variant("_conv_depthwise2d.out", _depthwise)
