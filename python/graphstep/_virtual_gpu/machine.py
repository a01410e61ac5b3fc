"""Whether this machine has a usable GPU, and what the virtual one should be like."""

import os
import re
import subprocess
import sys
from typing import Any

from graphstep._engine import BadSettingError

MEMORY_VARIABLE = "GRAPHSTEP_GPU_MEMORY"
MOST_DEVICES = 16
# Linux's driver, WSL's, and that of NVIDIA's embedded boards.
_DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/nvmap")
_ASK_DRIVER = """
import ctypes
driver, count, version = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int()
driver.cuDriverGetVersion(ctypes.byref(version))
print(driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)), count.value, version.value // 1000)
"""
_NO_DEVICE = 100


def why_no_gpu(version: dict[str, Any]) -> str:
    """Empty if there is one, and also if its driver has a fault that the user should see."""
    if not version["cuda"]:
        return f"PyTorch {version['__version__']} was built without CUDA"
    # In another process: once the driver has started, this one could neither fork nor choose its GPU.
    asked = subprocess.run([sys.executable, "-I", "-S", "-c", _ASK_DRIVER], capture_output=True, text=True)
    if "libcuda.so.1: cannot open" in asked.stderr:
        return "no NVIDIA driver is installed"
    if asked.returncode != 0:
        return ""
    error, count, release = map(int, asked.stdout.split())
    # The driver makes its device files as it starts, so they say nothing before that.
    is_unreachable = error != 0 and not any(map(os.path.exists, _DEVICE_FILES))
    if error == _NO_DEVICE or is_unreachable or (error == 0 and count == 0):
        return "the NVIDIA driver finds no GPU; see nvidia-smi and CUDA_VISIBLE_DEVICES"
    if error == 0 and release < int(version["cuda"].partition(".")[0]):
        return f"the NVIDIA driver supports CUDA {release}, and PyTorch needs {version['cuda']}"
    return ""


def device_count() -> int:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    visible = [entry for entry in listed if entry.strip() and not entry.strip().startswith("-")]
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    return min(len(visible) or (int(ranks) if ranks.isdecimal() else 0) or 1, MOST_DEVICES)


def bytes_per_device() -> int:
    """By default, as much as the machine has."""
    text = os.environ.get(MEMORY_VARIABLE, "").strip()
    if not text:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    size = re.fullmatch(r"(\d+(?:\.\d+)?) *([KMGT])(?:i?B)?", text, re.IGNORECASE)
    if not size:
        raise BadSettingError(f"{MEMORY_VARIABLE} is {text!r}, but should be a size such as 512MiB or 24GiB")
    return int(float(size[1]) * 1024 ** (1 + "KMGT".index(size[2].upper())))
