"""Builds on the GPU what a target's code, written for the CPU, builds."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_RANDOM_FACTORIES = (torch.rand, torch.randn, torch.randint, torch.randperm)


class _DrawWhereTheGeneratorIs(TorchFunctionMode):
    """`torch.Generator()` ignores the default device, and a CUDA factory refuses a CPU generator."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        generator = kwargs.get("generator") if func in _RANDOM_FACTORIES else None
        is_placed = kwargs.get("device") is not None or kwargs.get("out") is not None
        if generator is None or generator.device.type != "cpu" or is_placed:
            return func(*args, **kwargs)
        drawn = func(*args, **kwargs | {"device": "cpu"})
        return drawn.detach().to("cuda").requires_grad_(drawn.requires_grad)


@contextlib.contextmanager
def cuda_by_default() -> Iterator[None]:
    with torch.device("cuda"), _DrawWhereTheGeneratorIs():
        yield
