"""Kernels for the ops that only CUDA has, written in terms of those that the CPU has too."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])

aten = torch.ops.aten
_library = torch.library.Library("aten", "IMPL")


def kernel(*names: str, key: str = "CUDA") -> Callable[[Function], Function]:
    """A name that this release of PyTorch does not have is passed over."""

    def register(function: Function) -> Function:
        for name in names:
            if torch._C._dispatch_has_kernel(f"aten::{name}"):
                _library.impl(name, function, key, allow_override=True)
        return function

    return register


def kernel_around(*names: str) -> Callable[[Function], Function]:
    """The function's first argument is the kernel that it displaces."""

    def register(function: Function) -> Function:
        for name in names:
            displaced = torch.library.get_kernel(f"aten::{name}", "CUDA")
            keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
            kernel(name)(functools.partial(function, functools.partial(displaced.call_boxed, keys)))
        return function

    return register


def add_out_variant(name: str, function: Callable[..., Any]) -> None:
    """For an overload whose results are named `out`, or `out0` and so on."""

    @kernel(name)
    def write_results(*args: Any, **kwargs: Any) -> Any:
        targets = [kwargs.pop(key) for key in sorted(kwargs) if key.startswith("out")]
        results = function(*args, **kwargs)
        for target, result in zip(targets, results if len(targets) > 1 else [results], strict=True):
            target.resize_(result.shape).copy_(result)
        return tuple(targets) if len(targets) > 1 else targets[0]


def is_capturing() -> bool:
    # Not torch.cuda's function, which `check` patches to be true during retraces too.
    return bool(torch._C._cuda_isCurrentStreamCapturing())


def widened(tensor: torch.Tensor) -> torch.Tensor:
    """In the type that CUDA's kernels accumulate in."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def gradients_of(
    function: Callable[..., Sequence[torch.Tensor]],
    operands: Sequence[torch.Tensor],
    seeds: Sequence[torch.Tensor | None],
) -> tuple[torch.Tensor, ...]:
    """Autograd, from inside a kernel. An output whose seed is None does not count."""
    keys: Any = torch._C.DispatchKey
    with contextlib.ExitStack() as stack:
        for key in (keys.AutogradFunctionality, keys.ADInplaceOrView):
            stack.enter_context(torch._C._SetExcludeDispatchKeyGuard(key, False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        stack.enter_context(torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda tensor: tensor))
        leaves = [operand.detach().requires_grad_() for operand in operands]
        pairs = [(out, seed) for out, seed in zip(function(*leaves), seeds, strict=True) if seed is not None]
        if not pairs:
            return tuple(map(torch.zeros_like, operands))
        outputs, given = zip(*pairs, strict=True)
        return torch.autograd.grad(outputs, leaves, given, materialize_grads=True)
