"""Triton's kernels cannot run on the virtual GPU, so asking for one is an error that says so."""

from types import ModuleType
from typing import Any, NoReturn

from graphstep import _native, _virtual_gpu
from graphstep._imports import after_import


def _refuse_launch(kernel: Any, *args: Any, **kwargs: Any) -> NoReturn:
    # An autotuner or a heuristic holds the kernel, and that the function.
    while hasattr(kernel, "fn"):
        kernel = kernel.fn
    raise RuntimeError(_native.note_virtual_gpu_limit(f"run the Triton kernel {kernel.__name__}"))


def _refuse_driver(driver: Any) -> NoReturn:
    """Inductor asks even for the CPU, and goes on without, so this counts only if it ends the program."""
    raise RuntimeError(f"{_virtual_gpu.LIMIT}start Triton's driver.")


def _replace(module_name: str, kind: str, method: str, replacement: Any) -> None:
    def replace(module: ModuleType) -> None:
        setattr(getattr(module, kind), method, replacement)

    after_import(module_name, replace)


_replace("triton.runtime.jit", "JITFunction", "run", _refuse_launch)
_replace("triton.runtime.autotuner", "Autotuner", "run", _refuse_launch)
_replace("triton.backends.nvidia.driver", "CudaDriver", "__init__", _refuse_driver)
