"""Putting the virtual GPU under PyTorch. docs/virtual-gpu.md says what it is.

Nothing here may import PyTorch before `load_if_needed` has run.
"""

import atexit
import contextlib
import ctypes
import importlib
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

from graphstep._fingerprint import torch_folder, torch_version
from graphstep._virtual_gpu import cuda_bindings, machine

# As in core/gpu/virtual_limits.h.
LIMIT = "graphstep's virtual GPU cannot "

_PARTS = (
    "attention",
    "cuda_arguments",
    "fallbacks",
    "norms",
    "other_ops",
    "packed_weights",
    "random_numbers",
    "recurrent",
    "result_layouts",
    "triton_driver",
)

_why_no_gpu = ""
_devices = 0


def is_active() -> bool:
    return bool(_why_no_gpu)


def load_if_needed(engine_folder: str) -> None:
    """Before PyTorch is imported. It does nothing if there is a usable GPU."""
    global _why_no_gpu, _devices
    version = torch_version()
    runtime = os.path.join(engine_folder, "stand_in_runtime.so")
    is_too_late = is_active() or "torch._C" in sys.modules
    if (
        is_too_late
        or version.get("hip")
        or version.get("xpu")
        or (version["cuda"] and not os.path.exists(runtime))
    ):
        return
    why = machine.why_no_gpu(version)
    if not why:
        return
    _devices, memory = machine.device_count(), machine.bytes_per_device()
    if version["cuda"]:
        # To share them between processes, PyTorch would call NVML, and crash where there is none.
        os.environ.setdefault("TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC", "0")
        ctypes.CDLL(runtime, ctypes.RTLD_GLOBAL).graphstep_start_runtime(_devices, ctypes.c_size_t(memory))
        cuda_bindings.redirect_when_imported()
    else:
        # In the order in which `import torch` loads them.
        ctypes.CDLL(os.path.join(torch_folder(), "lib", "libtorch_global_deps.so"), ctypes.RTLD_GLOBAL)
        ctypes.CDLL(os.path.join(torch_folder(), "lib", "libtorch_cpu.so"))
        importlib.import_module("graphstep._virtual").start(_devices, memory)
        sys.meta_path.insert(0, _BeforeTorchCuda())
    _why_no_gpu = why


class _BeforeTorchCuda:
    """An import finder that finds nothing. `torch.cuda` looks at what `torch._C` has as it is imported."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "torch.cuda" and _CPU_BUILD not in sys.modules:
            importlib.import_module(_CPU_BUILD).add_bindings(_devices)


_CPU_BUILD = "graphstep._virtual_gpu.cpu_build"


def install() -> None:
    """Once PyTorch and the engine are loaded."""
    import torch

    from graphstep import _native, _virtual

    _native.install_virtual_kernels(_virtual.adapter(), _why_no_gpu)
    for name in _PARTS:
        importlib.import_module(f"graphstep._virtual_gpu.{name}")
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _BeforeTorchCuda)]
    if torch.version.cuda is None:
        importlib.import_module(_CPU_BUILD).finish()
    # PyTorch would ask NVML first, which knows only of real GPUs.
    torch.cuda._cached_device_count = _devices
    # After a backward pass, autograd's thread needs the GIL once more, and aborts the process if Python has
    # begun to shut down by then.
    torch.cuda._lazy_call(lambda: atexit.register(time.sleep, 0.02))


def record_limits(first: int = 0) -> None:
    """Makes the call being recorded `not-checked` if a limit was met, even one whose error was caught."""
    from graphstep import _native

    for message in dict.fromkeys(_native.virtual_gpu_limits(first)):
        _native.record_virtual_gpu_limit(message)


def hide_until_used() -> None:
    """Code that takes CUDA only where it is available then stays on the CPU."""
    import torch

    count = torch._C._cuda_getDeviceCount

    def show() -> None:
        torch._C._cuda_getDeviceCount, torch.cuda._cached_device_count = count, _devices

    torch._C._cuda_getDeviceCount, torch.cuda._cached_device_count = lambda: 0, 0
    # Ahead of PyTorch's own calls, which count the devices.
    torch.cuda._queued_calls.insert(0, (show, []))


@contextlib.contextmanager
def refusing_to_start() -> Iterator[None]:
    """Asking for CUDA then fails, as it would without the virtual GPU."""
    import torch

    def refuse() -> None:
        raise RuntimeError(f"CUDA cannot be used: {_why_no_gpu}")

    bindings: Any = torch._C
    start = bindings._cuda_init if is_active() else None
    if start:
        bindings._cuda_init = refuse
    try:
        yield
    finally:
        if start:
            bindings._cuda_init = start
