"""Example arguments from `--shape`, for a target that is only a model."""

import math
import re
from typing import Any

import torch

from graphstep._errors import InputError

_FORM = re.compile(r"(?:(\w+)=)?[(\[]?([\dx×X*, ]*)[)\]]?(?::(?:torch\.)?(\w+))?")
_MOST_ELEMENTS = 1 << 32


def _weights_dtype(model: Any) -> torch.dtype:
    weights = model.parameters() if isinstance(model, torch.nn.Module) else ()
    return next((weight.dtype for weight in weights if weight.is_floating_point()), torch.get_default_dtype())


def _integers(model: Any, name: str, sizes: list[int], dtype: torch.dtype) -> torch.Tensor:
    """A mask is all ones. Other integers index the model's first embedding, or else are 0 and 1."""
    if "mask" in name:
        return torch.ones(sizes, dtype=dtype)
    modules = model.modules() if isinstance(model, torch.nn.Module) and "type" not in name else ()
    rows = next((module.num_embeddings for module in modules if isinstance(module, torch.nn.Embedding)), 2)
    return torch.randint(2 if dtype == torch.bool else min(rows, torch.iinfo(dtype).max), sizes, dtype=dtype)


def example_arguments(model: Any, shapes: list[str]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    args, kwargs = [], {}
    for shape in shapes:
        form = _FORM.fullmatch(shape.strip())
        if not form or not shape.strip():
            raise InputError(f"--shape {shape} is not of the form 1x3x224x224, 1x16:int64 or NAME=1x16:int64")
        name, sizes = form[1], [int(size) for size in re.findall(r"\d+", form[2])]
        dtype = getattr(torch, form[3], None) if form[3] else _weights_dtype(model)
        if not isinstance(dtype, torch.dtype):
            raise InputError(f"--shape {shape}: PyTorch has no dtype {form[3]}")
        if max(sizes, default=0) > _MOST_ELEMENTS or math.prod(sizes) > _MOST_ELEMENTS:
            raise InputError(f"--shape {shape} has more than {_MOST_ELEMENTS:,} elements")
        is_real = dtype.is_floating_point or dtype.is_complex
        tensor = torch.randn(sizes).to(dtype) if is_real else _integers(model, name or "", sizes, dtype)
        if name:
            kwargs[name] = tensor
        else:
            args.append(tensor)
    return tuple(args), kwargs
