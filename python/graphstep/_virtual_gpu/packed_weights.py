"""Products with int4 and 2:4 sparse weights. They are packed as on a GPU, so its checkpoints work."""

from typing import Any

import torch
from torch import Tensor
from torch.sparse import _semi_structured_conversions as cutlass

from graphstep._virtual_gpu.library import kernel

_ROWS_IN_TILE, _COLUMNS_IN_TILE, _LANES = 8, 16, 32
# From (tile of rows, row, group of tiles, pair of tiles, eight columns, pair of columns, column in the pair).
_PACKED_ORDER = (0, 2, 1, 5, 3, 6, 4)
_PLAIN_ORDER = tuple(map(_PACKED_ORDER.index, range(len(_PACKED_ORDER))))


@kernel("_convert_weight_to_int4pack")
def _pack_int4(weight: Tensor, tiles_in_group: int) -> Tensor:
    """Each byte of `weight` has two columns, the first in its upper half."""
    weight = torch.nn.functional.pad(weight, (0, 0, 0, -len(weight) % _ROWS_IN_TILE))
    groups, pairs = weight.shape[1] * 2 // (tiles_in_group * _COLUMNS_IN_TILE), tiles_in_group // 2
    values = torch.stack([weight >> 4, weight & 15], -1)
    values = values.view(len(weight) // _ROWS_IN_TILE, _ROWS_IN_TILE, groups, pairs, 4, 4, 2)
    low, high = values.permute(_PACKED_ORDER).reshape(-1, 2).unbind(1)
    return (low | high << 4).view(torch.int32).view(-1, groups, _LANES, pairs)


@kernel("_weight_int4pack_mm")
def _int4_product(rows: Tensor, packed: Tensor, group_size: int, scales_and_zeros: Tensor) -> Tensor:
    tiles, groups, _, pairs = packed.shape
    halves = packed.flatten().view(torch.uint8)
    values = torch.stack([halves & 15, halves >> 4], -1).view(tiles, groups, _ROWS_IN_TILE, 4, pairs, 2, 4)
    values = values.permute(_PLAIN_ORDER).reshape(tiles * _ROWS_IN_TILE, -1, group_size)
    scales, zeros = scales_and_zeros.transpose(0, 1).float().split(1, -1)
    weight: Tensor = (values.float() - 8) * scales + zeros
    return rows @ weight.flatten(1).to(rows.dtype).T


@kernel("_to_sparse_semi_structured")
def _to_semi_structured(dense: Tensor) -> Any:
    return cutlass.sparse_semi_structured_from_dense_cutlass(dense)


def _sparse_product(kept: Tensor, positions: Tensor, dense: Tensor) -> Tensor:
    weight: Tensor = cutlass.sparse_semi_structured_to_dense_cutlass(kept, positions)
    wide = torch.float32 if dense.is_floating_point() else torch.float64
    return weight.to(wide) @ dense.to(wide)


@kernel("_sparse_semi_structured_mm")
def _sparse_mm(
    kept: Tensor, positions: Tensor, dense: Tensor, *, out_dtype: torch.dtype | None = None
) -> Tensor:
    return _sparse_product(kept, positions, dense).to(out_dtype or dense.dtype)


@kernel("_sparse_semi_structured_addmm")
def _sparse_addmm(
    bias: Tensor, *operands: Tensor, alpha: float = 1, beta: float = 1, out_dtype: torch.dtype | None = None
) -> Tensor:
    return (alpha * _sparse_product(*operands) + beta * bias[:, None]).to(out_dtype or operands[-1].dtype)


@kernel("_sparse_semi_structured_linear")
def _sparse_linear(
    rows: Tensor,
    kept: Tensor,
    positions: Tensor,
    *,
    bias: Tensor | None = None,
    activation: str | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    result = _sparse_product(kept, positions, rows.reshape(-1, rows.shape[-1]).T).T
    result = result if bias is None else result + bias
    if activation not in (None, "none"):
        result = {"relu": torch.relu, "silu": torch.nn.functional.silu}[str(activation)](result)
    return result.to(out_dtype or rows.dtype).reshape(*rows.shape[:-1], -1)
