"""usage: python -m wheels BUILD_FOLDER OUT_FOLDER [PYTHON]...

Packs a finished build of the `wheel` preset, and builds an engine for the PyTorch of each PYTHON.
"""

import email
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from graphstep_build.backend import prepare_metadata_for_build_wheel

from wheels.licences import copy_licences

ROOT = Path(__file__).parents[2]
TOOLS = Path(os.environ["GRAPHSTEP_WHEEL_PREFIX"], "bin")
LIBRARIES = Path(os.environ["GRAPHSTEP_DEV_PREFIX"])
# The glibc of environment.yml.
PLATFORM = "manylinux_2_28_x86_64"
FONTS = ("DejaVuSans.ttf", "SourceCodePro-Regular.ttf", "SourceCodePro-Bold.ttf")


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def set_rpath(binary: Path, folders: list[str]) -> None:
    """conda's compiler adds a folder of its own environment to each binary's."""
    run(TOOLS / "patchelf", "--remove-rpath", binary)
    if folders:
        run(TOOLS / "patchelf", "--force-rpath", "--set-rpath", ":".join(folders), binary)


def pack(metadata: Path, tag: str, out: Path) -> None:
    (metadata / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: graphstep\nRoot-Is-Purelib: false\nTag: {tag}-{PLATFORM}\n"
    )
    print(run(TOOLS / "wheel", "pack", metadata.parent, "--dest-dir", out))


def lay_out_wheel(build: Path, staging: Path) -> Path:
    """Returns the folder of its metadata."""
    run("cmake", "--install", build, "--prefix", staging, "--strip")
    for program in staging.glob("graphstep.app/bin/*"):
        set_rpath(program, ["$ORIGIN/../lib/graphstep/runtime/lib"])
    for stand_in in staging.glob("graphstep/prebuilt/cuda-*/*.so"):
        set_rpath(stand_in, [])
    runtime = staging / "graphstep.app/lib/graphstep/runtime"
    for font in FONTS:
        shutil.copy(LIBRARIES / "fonts" / font, runtime / "fonts")
    metadata = staging / prepare_metadata_for_build_wheel(str(staging))
    copy_licences(
        {file.name for file in runtime.rglob("*")}, LIBRARIES, build / "fetched", metadata / "licenses"
    )
    return metadata


def lay_out_engine(python: str, wheel_metadata: Path, scratch: Path) -> tuple[Path, str]:
    """Returns the folder of its metadata, and its tag."""
    package, built = wheel_metadata.with_name("graphstep"), scratch / "engine"
    subprocess.run(
        [python, "-m", "graphstep_build.engine", scratch, built, package / "prebuilt"],
        env=os.environ | {"CXX": str(TOOLS / "x86_64-conda-linux-gnu-g++")},
        check=True,
    )
    site = run(python, "-c", "import sysconfig; print(sysconfig.get_path('platlib'))")
    for binary in built.glob("_*.so"):
        folders = run(TOOLS / "patchelf", "--print-rpath", binary).split(":")
        in_site = [folder.replace(site, "$ORIGIN/..") for folder in folders if folder.startswith(site)]
        set_rpath(binary, ["$ORIGIN", *in_site])

    built_for = json.loads((built / "built_for.json").read_text())
    sources = json.loads((package / "installation.json").read_text())["sources"]
    shutil.copytree(built, scratch / f"wheel/graphstep.engine-{sources[:12]}-torch-{built_for['torch']}")
    name = "graphstep_engine_torch_" + re.sub(r"\W", "_", built_for["torch"])
    version = email.message_from_bytes((wheel_metadata / "METADATA").read_bytes())["Version"]
    metadata = scratch / f"wheel/{name}-{version}.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nLicense: MIT\n"
        f"Summary: graphstep's engine for PyTorch {built_for['torch']}\nRequires-Dist: graphstep=={version}\n"
    )
    abi = "cp" + built_for["python"].replace(".", "")
    return metadata, f"{abi}-{abi}"


def main(build: Path, out: Path, pythons: list[str]) -> None:
    os.chdir(ROOT)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as staging:
        metadata = lay_out_wheel(build, Path(staging))
        pack(metadata, "py3-none", out)
        for python in pythons:
            with tempfile.TemporaryDirectory() as scratch:
                pack(*lay_out_engine(python, metadata, Path(scratch)), out)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), sys.argv[3:])
