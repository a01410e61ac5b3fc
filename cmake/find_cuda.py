"""Prints, as a CMake list, the CUDA runtime and CUPTI that PyTorch loads, and their headers' folders."""

import os
import re
import shutil
import sys
from pathlib import Path

import torch

# pip's runtime package has no crt/ folder, which its headers include. A toolkit has one, and so has Triton.
HEADERS = ["cuda_runtime_api.h", "cuda.h", "cupti.h", "crt/host_defines.h"]


def library_named(name: str, roots: list[Path]) -> Path:
    mapped = re.findall(rf"/.*/lib{name}[-.][^/\n]*$", Path("/proc/self/maps").read_text(), re.M)
    beside = (path for root in roots for path in sorted(root.glob(f"lib*/lib{name}.so*")))
    return Path(mapped[0]) if mapped else next(beside, None) or sys.exit(f"lib{name} was not found.")


def toolkits() -> list[Path]:
    nvcc = shutil.which("nvcc")
    named = [*sys.argv[1:], os.environ.get("CUDA_HOME"), nvcc and Path(nvcc).resolve().parents[1]]
    roots = [Path(root) for root in (*named, sys.prefix, "/usr/local/cuda") if root]
    return [inner for root in roots for inner in (root, *root.glob("targets/*"), root / "extras/CUPTI")]


def has_other_release(folder: Path) -> bool:
    header = folder / "cuda_runtime_api.h"
    found = header.is_file() and re.search(
        r"#define\s+CUDART_VERSION\s+(\d+)", header.read_text(errors="replace")
    )
    return bool(found and str(int(found[1]) // 1000) != str(torch.version.cuda).split(".")[0])


def main() -> None:
    packages = Path(torch.__file__).parents[1]
    roots = [*sorted(packages.glob("nvidia/*")), *toolkits()]
    libraries = [library_named(name, roots) for name in ("cudart", "cupti")]
    candidates = [root / "include" for root in (*(library.parents[1] for library in libraries), *roots)]
    candidates = [folder for folder in candidates if not has_other_release(folder)]
    # Only the few macros in crt/ are taken from here, and they are the same in CUDA 12 and 13.
    candidates.append(packages / "triton/backends/nvidia/include")
    needed = set()
    for header in HEADERS:
        usable = candidates if header.startswith("crt/") else candidates[:-1]
        holder = next((folder for folder in usable if (folder / header).is_file()), None)
        if holder is None:
            sys.exit(f"{header} of CUDA {torch.version.cuda} was not found; give -DCUDAToolkit_ROOT.")
        needed.add(holder)
    print(*libraries, *dict.fromkeys(folder for folder in candidates if folder in needed), sep=";", end="")


if __name__ == "__main__":
    main()
