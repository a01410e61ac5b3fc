"""Downloads a pinned file and unpacks it. The user's own pip does that for those on their package index.

usage: python -m graphstep_build.fetch NAME FOLDER
"""

import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import urllib.request
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from graphstep_build import BuildError
from graphstep_build.pins import CONDA_PINS, PINS, Pin

# pip asks a source package's build backend for its metadata, even to download it. This one answers in the
# place of theirs, so that none of the package's code runs and none of its build tools is needed.
STAND_IN_BACKEND = """
import email, os, shutil

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    metadata = email.message_from_binary_file(open("PKG-INFO", "rb"))
    name = f"{metadata['Name'].replace('-', '_')}-{metadata['Version']}.dist-info"
    os.mkdir(f"{folder}/{name}")
    shutil.copy("PKG-INFO", f"{folder}/{name}/METADATA")
    return name
"""
# The installer that is building graphstep sets these, and the inner pip would take them for its own.
OUTER_BUILDS_VARIABLES = ("_BACKEND_PATH", "_BUILD_TRACKER")
BACKENDS = ["setuptools/build_meta.py", "scikit_build_core/build.py"]


def pip_command() -> list[str]:
    """An environment that uv made has no pip of its own."""
    if (spec := importlib.util.find_spec("pip")) and spec.origin:
        return [sys.executable, os.path.join(os.path.dirname(spec.origin), "__pip-runner__.py")]
    for wheel in Path(sysconfig.get_path("stdlib")).glob("ensurepip/_bundled/pip-*.whl"):
        return [sys.executable, f"{wheel}/pip"]
    if program := shutil.which("pip3") or shutil.which("pip"):
        return [program]
    raise BuildError(f"fetching what this machine lacks needs pip, and {sys.executable} has none.")


def download(name: str, pin: Pin, scratch: Path) -> Path:
    for backend in BACKENDS:
        module = scratch / "backends" / backend
        module.parent.mkdir(parents=True)
        module.with_name("__init__.py").touch()
        module.write_text(STAND_IN_BACKEND)
    wanted = scratch / "wanted.txt"
    wanted.write_text(" ".join([pin.requirement, *(f"--hash=sha256:{digest}" for digest in pin.sha256)]))
    command = [*pip_command(), "download", "--quiet", "--no-input", "--disable-pip-version-check"]
    command += ["--no-deps", "--no-build-isolation", "--use-pep517", "--require-hashes"]
    command += ["--no-binary=:all:" if pin.is_source_package else "--only-binary=:all:"]
    command += ["--requirement", str(wanted), "--dest", str(scratch / "file")]
    # The user's constraints are on what gets installed, and nothing is.
    variables = {"PYTHONPATH": str(scratch / "backends"), "PIP_CONSTRAINT": os.devnull}
    variables["PIP_REQUIRE_VIRTUALENV"] = "0"
    inherited = {
        name: value for name, value in os.environ.items() if not name.endswith(OUTER_BUILDS_VARIABLES)
    }
    done = subprocess.run(command, env={**inherited, **variables}, capture_output=True, text=True)
    if done.returncode != 0:
        raise BuildError(
            f"{name} is not on this machine, and pip could not download {pin.requirement}, which holds it. "
            f"Install {name}, or name a reachable index in pip's configuration.\n{done.stderr.strip()}"
        )
    [file] = (scratch / "file").iterdir()
    return file


def files_in(archive: Path) -> Iterator[tuple[PurePosixPath, int, bytes]]:
    """Each file's path, mode and contents."""
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            for entry in wheel.infolist():
                if not entry.is_dir():
                    yield PurePosixPath(entry.filename), entry.external_attr >> 16, wheel.read(entry)
    else:
        with tarfile.open(archive) as package:
            for member in package:
                if member.isfile() and (file := package.extractfile(member)):
                    yield PurePosixPath(*PurePosixPath(member.name).parts[1:]), member.mode, file.read()


def unpack_from_index(name: str, scratch: Path, unpacked: Path) -> None:
    pin = PINS[name]
    print(f"graphstep: fetching {pin.requirement}", file=sys.stderr, flush=True)
    for path, mode, contents in files_in(download(name, pin, scratch)):
        if path.is_relative_to(pin.folder):
            file = unpacked / path.relative_to(pin.folder)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents)
            file.chmod(0o755 if mode & 0o100 else 0o644)


def unpack_from_conda_forge(name: str, scratch: Path, unpacked: Path) -> None:
    pin = CONDA_PINS[name]
    if platform.machine() != "x86_64":
        raise BuildError(f"{name} is not on this machine, and is fetched only on x86-64. Install it first.")
    sys.path.insert(0, str(fetch("rattler", scratch.parent)))
    channel = importlib.import_module("rattler").Channel(
        os.environ.get("GRAPHSTEP_CONDA_FORGE") or "conda-forge"
    )
    url, archive = f"{channel.base_url}linux-64/{pin.file}", scratch / pin.file
    print(f"graphstep: fetching {url}", file=sys.stderr, flush=True)
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            archive.write_bytes(response.read())
    except OSError as error:
        raise BuildError(
            f"{name} is not on this machine, and {url} could not be downloaded ({error}). "
            f"Install {name}, or name a mirror of conda-forge in GRAPHSTEP_CONDA_FORGE."
        ) from None
    if hashlib.sha256(archive.read_bytes()).hexdigest() != pin.sha256:
        raise BuildError(f"{url} does not have the pinned hash.")
    importlib.import_module("rattler.package_streaming").extract(archive, unpacked)


def fetch(name: str, parent: Path) -> Path:
    """Returns the folder with the wanted part of the pin's file, which may be there from an earlier call."""
    on_index = name in PINS
    digest = PINS[name].sha256[0] if on_index else CONDA_PINS[name].sha256
    folder = parent / f"{name}-{digest[:8]}"
    if not folder.is_dir():
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            unpack = unpack_from_index if on_index else unpack_from_conda_forge
            unpack(name, Path(scratch), Path(scratch, "unpacked"))
            Path(scratch, "unpacked").rename(folder)
    return folder


if __name__ == "__main__":
    print(fetch(sys.argv[1], Path(sys.argv[2])), end="")
