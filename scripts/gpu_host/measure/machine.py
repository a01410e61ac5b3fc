"""What the host is, and whether its GPU is a real one."""

import importlib.metadata
import os
import platform
import time
from pathlib import Path

import torch

from gpu_host import Row

_PACKAGES = {"numpy", "timm", "torchvision", "transformers", "triton"}
# Linux's, and that of Windows' Subsystem for Linux.
_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg")


def measure(task: str) -> Row:
    name = torch.cuda.get_device_name()
    computes = torch.arange(4.0, device="cuda").sum().item() == 6
    has_driver = any(Path(file).exists() for file in _DRIVER_FILES)
    is_real = bool(torch.version.cuda) and computes and has_driver and not name.endswith("for tests")
    return {
        "rehearsal": not is_real,
        "gpu": name,
        "capability": torch.cuda.get_device_capability() if torch.version.cuda else None,
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda,
        "cudnn": torch.backends.cudnn.version() if is_real else None,
        "python": platform.python_version(),
        "packages": {
            package.name: package.version
            for package in importlib.metadata.distributions()
            if package.name in _PACKAGES or package.name.startswith("nvidia-")
        },
        "cores": len(os.sched_getaffinity(0)),
        "date": time.strftime("%Y-%m-%d"),
    }
