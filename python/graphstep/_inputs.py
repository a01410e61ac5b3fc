"""The tensors that each run is given."""

import enum
from collections.abc import Collection
from typing import Any

import torch

from graphstep._trees import map_tensors

# Floats with so few distinct values are masks or labels, and values in between would mean nothing.
MOST_LABELS = 16


class Variation(enum.IntEnum):
    """How far the inputs of a run are from the example. A model that raises gets the next."""

    ALL_VALUES = 0
    INTEGERS_BY_ROW = 1
    FLOATS_ONLY = 2
    NONE = 3

    @property
    def limit(self) -> str:
        return (
            "",
            "integers and masks were shuffled along their first dimension only",
            "integers and masks kept the example's values",
            "every call had the example's values",
        )[self]


def _redrawn(values: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Draws from the distribution of the flat, finite `values`, never leaving their range."""
    ordered = values.double().sort().values
    places = torch.rand(len(values), generator=generator, dtype=torch.float64) * (len(values) - 1)
    below = places.floor().long()
    above = (below + 1).clamp(max=len(values) - 1)
    return torch.lerp(ordered[below], ordered[above], places - below)


def _is_continuous(values: torch.Tensor) -> bool:
    wide = values.double()
    distinct = len(wide[:100_000].unique())
    is_labels = distinct <= MOST_LABELS and (distinct <= len(wide) // 2 or bool((wide == wide.round()).all()))
    return not is_labels and bool(wide.isfinite().all())


def _fresh_values(flat: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    if flat.is_complex():
        return torch.complex(_fresh_values(flat.real, generator), _fresh_values(flat.imag, generator))
    if flat.is_floating_point() and _is_continuous(flat):
        return _redrawn(flat, generator).to(flat.dtype)
    return _shuffled_rows(flat, generator)


def _shuffled_rows(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    # As bytes, since PyTorch cannot index every dtype.
    rows = (
        tensor.resolve_conj()
        .resolve_neg()
        .reshape(len(tensor), -1)
        .clone(memory_format=torch.contiguous_format)
    )
    order = torch.randperm(len(tensor), generator=generator)
    return rows.view(-1).view(torch.uint8).view(len(tensor), -1)[order].view(-1).view(tensor.dtype)


def _varied(tensor: torch.Tensor, variation: Variation, generator: torch.Generator) -> torch.Tensor:
    flat = tensor.flatten()
    is_data = flat.is_complex() or (flat.is_floating_point() and _is_continuous(flat))
    if variation == Variation.ALL_VALUES or (is_data and variation != Variation.NONE):
        return _fresh_values(flat, generator)
    is_shuffled = variation == Variation.INTEGERS_BY_ROW and tensor.dim() > 1
    return _shuffled_rows(tensor, generator) if is_shuffled else flat.clone()


def _fills_its_storage(tensor: torch.Tensor) -> bool:
    size = tensor.untyped_storage().nbytes()
    return tensor.storage_offset() == 0 and size == tensor.nbytes and 0 not in tensor.stride()


def run_inputs(
    values: Any, keep: Collection[int], seed: int | None, variation: Variation = Variation.ALL_VALUES
) -> Any:
    """Gives every tensor a buffer of its own, as a graph's inputs have; with a seed, fresh values too.

    Parameters, and tensors whose `id` is in `keep`, belong to the model as well and are passed unchanged.
    """
    generator = torch.Generator().manual_seed(seed or 0)
    made: dict[int, torch.Tensor] = {}
    storages: set[int] = set()

    def convert(tensor: torch.Tensor) -> torch.Tensor:
        plain = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)
        if id(tensor) in keep or isinstance(tensor, torch.nn.Parameter) or not plain or tensor.is_meta:
            return tensor
        if tensor.numel() == 0:
            return tensor
        storage = tensor.untyped_storage().data_ptr()
        is_alone = storage not in storages and _fills_its_storage(tensor)
        storages.add(storage)
        if seed is None and is_alone and tensor.is_leaf:
            return tensor
        result = tensor.detach().clone()
        if tensor.is_cpu and torch.cuda.is_initialized() and tensor.is_pinned():
            result = result.pin_memory()
        if seed is not None:
            result.copy_(_varied(result.cpu(), variation, generator).view(result.shape))
        return result.requires_grad_(tensor.requires_grad)

    def convert_once(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in made:
            made[id(tensor)] = convert(tensor)
        return made[id(tensor)]

    with torch.device("cpu"):
        return map_tensors(convert_once, values)
