"""Makes the kernels that add with atomics on a real GPU differ in their last bits from run to run."""

import random
from collections.abc import Callable
from typing import Any

import torch
from graphstep import _native

_WITH_ATOMICS = ("upsample_bilinear2d_backward", "index_add", "scatter_add", "convolution_backward")
_order = torch.Generator().manual_seed(random.SystemRandom().getrandbits(32))
_libraries: list[Any] = []


def _disturb_last_bits(values: torch.Tensor) -> None:
    # A sum of whole numbers is the same in any order.
    changes = torch.rand(values.shape, generator=_order, device="cpu").lt(0.25) & values.ne(values.round())
    values.copy_(values.nextafter(values * 2).where(changes, values))


def _needs_a_gpu(values: torch.Tensor) -> None:
    """This makes the virtual GPU run the CPU's kernel instead, also in each replay."""
    raise RuntimeError(_native.note_virtual_gpu_limit("do this"))


def _follow(library: Any, name: str, afterwards: Callable[[Any], None]) -> None:
    original: Any = torch.library.get_kernel(f"aten::{name}", "CUDA")

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        result = original.call_boxed(keys, *args, **kwargs)
        afterwards(result)
        return result

    library.impl(name, kernel, "CUDA", with_keyset=True)


def _disturb(results: Any) -> None:
    is_convolution = isinstance(results, tuple)
    if not (is_convolution and torch.backends.cudnn.deterministic):
        for result in results if is_convolution else [results]:
            if result is not None and result.is_floating_point():
                torch.ops.atomics.disturb(result)


def install() -> None:
    library: Any = torch.library.Library
    own, aten = library("atomics", "DEF"), library("aten", "IMPL")
    own.define("disturb(Tensor(a!) values) -> ()")
    own.impl("disturb", _disturb_last_bits, "CPU")
    own.impl("disturb", _needs_a_gpu, "CUDA")
    for name in _WITH_ATOMICS:
        _follow(aten, name, _disturb)
    _libraries.extend((own, aten))
