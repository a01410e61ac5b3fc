"""Triton's compiled kernels and their launchers."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from graphstep._compat import hooks

# A launcher takes the grid, the stream, this many settings, and then every argument of the kernel.
LAUNCH_SETTINGS = 5
_LAUNCHER = "_graphstep_launcher"
_OPTIONS = ("num_warps", "num_stages", "enable_fp_fusion")


class Compiled(NamedTuple):
    name: str
    # The `JITFunction`.
    function: Any
    # By parameter: "*fp32", "i32", "constexpr", or a tuple of such.
    signature: dict[str, Any]
    # The constant arguments and the compiler's options.
    constants: dict[str, Any]
    # Empty for a kernel that does not pass through Triton's own IR.
    ir: str


def _describe(kernel: Any) -> Compiled:
    source = kernel.src
    if not hasattr(source, "fn"):
        return Compiled(kernel.name, None, dict(source.signature), {}, "")
    names = source.fn.arg_names
    constants = {names[path[0]]: value for path, value in source.constants.items() if len(path) == 1}
    options = {name: getattr(kernel.metadata, name) for name in _OPTIONS if name not in names}
    signature = {name: "constexpr" if name in constants else source.signature[name] for name in names}
    return Compiled(kernel.name, source.fn, signature, constants | options, kernel.asm.get("ttir", ""))


def replace_launchers(make: Callable[[Compiled, Any], Any]) -> None:
    """`make` is given each kernel and its launcher, once."""

    @hooks.wrap("triton.compiler.compiler", "CompiledKernel.run")
    def run(original: hooks.Function, kernel: Any) -> Any:
        if _LAUNCHER not in vars(kernel):
            vars(kernel)[_LAUNCHER] = make(_describe(kernel), original(kernel))
        return vars(kernel)[_LAUNCHER]


def descriptor_arguments(descriptor: Any) -> list[Any]:
    """Its tensor and numbers, as a GPU without TMA takes them."""
    make = sys.modules["triton.backends.nvidia.driver"].make_tensordesc_arg
    arguments: list[Any] = make(descriptor, *[None] * (make.__code__.co_argcount - 1))
    return arguments


def current_stream() -> int:
    return torch._C._cuda_getCurrentRawStream(torch.cuda.current_device())
