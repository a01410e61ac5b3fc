"""Builds the product from the bundle, and carries it from one command to the next."""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from gpu_host import ROOT, Row

BUNDLED = ROOT / "bundled"
PRODUCT = ROOT / "build/gpu-product"
_PACKAGE = Path("lib/graphstep/python/graphstep")
_ARCHIVE = "product.tar.xz"
_FINGERPRINT = "sources.sha256"


def _fingerprint() -> str:
    """Of all that is compiled. The Python sources may change without another build."""
    digest = hashlib.sha256()
    for file in sorted(file for part in ("app", "cmake", "core") for file in (ROOT / part).rglob("*")):
        if file.is_file() and file.suffix != ".pyc":
            digest.update(file.read_bytes())
    return digest.hexdigest()


def tasks() -> list[str]:
    return ["product"]


def measure(task: str) -> Row:
    """Leaves the log and the packed product in the current folder."""
    folder = ROOT / "build/gpu"
    cores = os.environ["CMAKE_BUILD_PARALLEL_LEVEL"]
    configure = ["cmake", "-S", ROOT, "-B", folder, "--preset", "headless", "-DGRAPHSTEP_FETCH=NONE"]
    configure += [f"-DPython_EXECUTABLE={sys.executable}", f"-DCMAKE_PREFIX_PATH={BUNDLED}"]
    configure += [
        "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG",
        f"-DGRAPHSTEP_CUDA={os.environ['GRAPHSTEP_CUDA']}",
    ]
    compile_all = ["cmake", "--build", folder, "--target", "product", "--", "-k", "0"]
    log = Path("build.log")
    with log.open("w") as output:
        for command in (configure, compile_all):
            if subprocess.run(list(map(str, command)), stdout=output, stderr=output).returncode != 0:
                return {"error": "the build failed:\n" + log.read_text(errors="replace")[-2000:]}
    (folder / _FINGERPRINT).write_text(_fingerprint())
    built = [folder / "bin/graphstep", folder / _FINGERPRINT]
    built += [file for file in (folder / _PACKAGE).iterdir() if file.is_file() and not file.is_symlink()]
    with tempfile.NamedTemporaryFile() as packed:
        with tarfile.open(packed.name, "w:xz", preset=1) as archive:
            for file in built:
                archive.add(file, file.relative_to(folder))
        shutil.copy(packed.name, _ARCHIVE)
    return {"cores": int(cores), "bytes": Path(_ARCHIVE).stat().st_size}


def install_product(step_archives: list[Path]) -> str | None:
    """Unpacks the product from the first of the archives that has one. Returns why it could not."""
    for file in step_archives:
        with zipfile.ZipFile(file) as step:
            if _ARCHIVE not in step.namelist():
                continue
            shutil.rmtree(PRODUCT, ignore_errors=True)
            with tarfile.open(fileobj=step.open(_ARCHIVE), mode="r|xz") as archive:
                archive.extractall(PRODUCT, filter="data")
        if (PRODUCT / _FINGERPRINT).read_text() != _fingerprint():
            return f"the product in {file.name} was built from other sources; run the step build again"
        shutil.copytree(ROOT / "python/graphstep", PRODUCT / _PACKAGE, dirs_exist_ok=True)
        shutil.copytree(ROOT / "sample_models", PRODUCT / "share/graphstep/sample_models")
        return None
    return "there is no built product: the step build failed, or neither it nor --earlier build.zip was given"


def product_paths() -> dict[str, Path]:
    """What to put in front of each of these environment variables."""
    return {
        "PATH": PRODUCT / "bin",
        "PYTHONPATH": PRODUCT / _PACKAGE.parent,
        "LD_LIBRARY_PATH": BUNDLED / "lib",
    }
