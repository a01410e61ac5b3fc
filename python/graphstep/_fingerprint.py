"""What an engine must share with the interpreter that loads it. The build runs this file too."""

import os
import sys


def fingerprint() -> "dict[str, str]":
    import torch

    # pip's, conda's and home-made builds of one release have the same version and different symbols.
    # Sizes tell them apart at no cost, and survive conda's rewriting of the paths in a file.
    libraries = [f"{torch.__path__[0]}/lib/lib{name}.so" for name in ("c10", "torch_cpu", "torch_python")]
    sizes = [str(os.path.getsize(library)) for library in libraries if os.path.exists(library)]
    return {
        "python": f"{sys.version_info[0]}.{sys.version_info[1]}{sys.abiflags}",
        "torch": str(torch.__version__),
        "build": "-".join([str(torch.version.git_version), *sizes]),
    }
