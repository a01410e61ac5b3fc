"""Dropout, and the stateless generator of `torch.func`. The numbers are not a GPU's."""

import torch
from torch import Tensor

from graphstep._virtual_gpu.library import kernel


def draw_seed(device: torch.device) -> Tensor:
    return torch.empty((), dtype=torch.long, device=device).random_(1 << 40)


def _scrambled(numbers: Tensor) -> Tensor:
    """Each bit of a result depends on every bit of its int64."""
    for factor in (6364136223846793005, 2862933555777941757, 3202034522624059733):
        numbers = (numbers ^ ((numbers >> 32) & 0xFFFFFFFF)) * factor
    return numbers


def _uniform(shape: torch.Size | list[int], seed: Tensor | int, device: torch.device) -> Tensor:
    """Strictly between 0 and 1. They depend only on the seed, which may broadcast with the shape."""
    positions = torch.arange(torch.Size(shape).numel(), device=device).view(shape)
    return ((_scrambled(_scrambled(positions + 1) + seed) >> 40 & 0x7FFFFF) + 0.5).float() / (1 << 23)


def dropout_scale(like: Tensor, rate: float, seed: Tensor | int) -> Tensor:
    """A mask that the backward pass can make again from the seed."""
    kept = _uniform(like.shape, seed, like.device).ge(rate).to(like.dtype)
    return kept / (1 - rate) if rate < 1 else kept


@kernel("_fill_mem_eff_dropout_mask_")
def _fill_attention_draws(draws: Tensor, rate: float, seed: int, offset: int) -> Tensor:
    return draws.copy_(_uniform(draws.shape, seed, draws.device))


@kernel("_fused_dropout")
def _fused_dropout(
    values: Tensor, kept: float, generator: torch.Generator | None = None
) -> tuple[Tensor, Tensor]:
    mask = torch.empty_like(values, dtype=torch.uint8).bernoulli_(kept, generator=generator)
    return _masked_scale(values, mask, 1 / kept if kept else 0.0), mask


@kernel("_masked_scale")
def _masked_scale(values: Tensor, mask: Tensor, scale: float) -> Tensor:
    return (values * mask).mul_(scale)


@kernel("native_dropout")
def _dropout(values: Tensor, rate: float, train: bool | None) -> tuple[Tensor, Tensor]:
    """The CPU's kernel takes no generator, so it would draw from the host's."""
    if train is False:
        return values.clone(), torch.ones_like(values, dtype=torch.bool)
    output, mask = _fused_dropout(values, 1 - rate)
    return output, mask.view(torch.bool)


def _seed_of(key: Tensor) -> Tensor:
    seed, offset = key.view(torch.long).unbind(-1)
    return _scrambled(_scrambled(seed + 1) + offset)


@kernel("_philox_key_fold_in")
def _fold_in(key: Tensor, number: Tensor | int) -> Tensor:
    seed = _scrambled(_seed_of(key) + number)
    return torch.stack([seed, _scrambled(~seed)], -1).view(torch.uint64)


@kernel("_philox_key_split")
def _split(key: Tensor, count: int) -> Tensor:
    return _fold_in(key, torch.arange(count, device=key.device).view(-1, *[1] * (key.dim() - 1)))


def _draws_for(values: Tensor, key: Tensor) -> Tensor:
    """Each key of a batch fills its part of `values` as it would fill a tensor of that size."""
    key_sizes = key.shape[:-1] or [1] * values.dim()
    part = [size if keys == 1 else 1 for size, keys in zip(values.shape, key_sizes, strict=True)]
    return _uniform(part, _seed_of(key), values.device)


@kernel("_philox_uniform_")
def _fill_uniform(values: Tensor, key: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    # Rounding to 16 bits must not reach `high`.
    draws = _draws_for(values, key).clamp_(max=1 - torch.finfo(values.dtype).eps)
    return values.copy_(low + (high - low) * draws)


@kernel("_philox_normal_")
def _fill_normal(values: Tensor, key: Tensor, mean: float = 0.0, deviation: float = 1.0) -> Tensor:
    return values.copy_(mean + deviation * torch.special.ndtri(_draws_for(values, key)))
