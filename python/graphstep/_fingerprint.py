"""What an engine must share with the interpreter that loads it. The build runs this file too."""

import importlib.util
import os
import runpy
import sys
from typing import Any


def torch_folder() -> str:
    """Without importing PyTorch, before which the virtual GPU must be loaded."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'torch'")
    return os.path.dirname(spec.origin)


def torch_version() -> "dict[str, Any]":
    """What `torch.version` holds."""
    return runpy.run_path(os.path.join(torch_folder(), "version.py"))


def fingerprint() -> "dict[str, str]":
    version = torch_version()
    # pip's, conda's and home-made builds of one release have the same version and different symbols.
    # Sizes tell them apart at no cost, and survive conda's rewriting of the paths in a file.
    libraries = [f"{torch_folder()}/lib/lib{name}.so" for name in ("c10", "torch_cpu", "torch_python")]
    sizes = [str(os.path.getsize(library)) for library in libraries if os.path.exists(library)]
    return {
        "python": f"{sys.version_info[0]}.{sys.version_info[1]}{sys.abiflags}",
        "torch": str(version["__version__"]),
        "build": "-".join([str(version["git_version"]), *sizes]),
    }
