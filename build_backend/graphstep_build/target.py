"""The environment that graphstep is being installed into, which an installer's build isolation hides."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from graphstep_build import BuildError

PIP_ISOLATION = "/pip-build-env-"
# Where pip, uv and `python -m build` put an environment that they make for one build.
TEMPORARY_ENVIRONMENT = re.compile(r"/(pip-)?build-env-[^/]*$|/builds-v\d+/")

DESCRIBE = """
import json, re, sys, sysconfig
import torch
loaded = re.search(r"/.*/libstdc\\+\\+\\.so.*", open("/proc/self/maps").read())
print()
print(json.dumps([sys.prefix, sysconfig.get_config_var("SOABI"), sysconfig.get_config_var("INCLUDEPY"),
                  sysconfig.get_path("include"), torch.__version__, loaded and loaded[0]]))
"""


class Target(NamedTuple):
    python: str
    prefix: Path
    abi: str
    # The C++ library that importing PyTorch loads. The engine gets no other.
    cpp_library: Path | None


def leave_isolation() -> None:
    """Lets the Pythons that we start see their own packages again. This process keeps what it has."""
    if PIP_ISOLATION in os.environ.get("PYTHONPATH", ""):
        del os.environ["PYTHONPATH"]
        os.environ.pop("PYTHONNOUSERSITE", None)


def interpreter_at(name: str, folder: Path) -> str | None:
    """`name` is a command, an interpreter or an environment."""
    path = folder / name
    if (path / "bin/python").is_file():
        return os.path.abspath(path / "bin/python")
    if "/" in name:
        return os.path.abspath(path) if path.is_file() else None
    others = [
        entry for entry in os.get_exec_path() if not TEMPORARY_ENVIRONMENT.search(os.path.dirname(entry))
    ]
    return shutil.which(name, path=os.pathsep.join(others))


def installers_python(command: list[str], folder: Path) -> str | None:
    """The interpreter that an installer means, from its command line and its working folder."""
    words = [part for word in command for part in re.split(r"(?<=^--python)=", word)]
    named = [value for option, value in itertools.pairwise(words) if option in ("--python", "-p")]
    if Path(command[0]).name != "uv":
        return interpreter_at((named or command)[0], folder)
    # uv hides VIRTUAL_ENV from a build, but an active environment is on the PATH too.
    active = [
        prefix
        for prefix in map(os.path.dirname, os.get_exec_path())
        if Path(prefix, "pyvenv.cfg").is_file() and not TEMPORARY_ENVIRONMENT.search(prefix)
    ]
    nearest = [str(parent / ".venv") for parent in (folder, *folder.parents)]
    conda = os.environ.get("CONDA_PREFIX") if os.environ.get("CONDA_DEFAULT_ENV") != "base" else None
    choices = [*named, os.environ.get("UV_PYTHON")]
    choices += ["python3"] if "--system" in command else [*active, conda, *nearest]
    return next(filter(None, (interpreter_at(choice, folder) for choice in choices if choice)), None)


def target_python(chosen: str | None) -> str:
    if not chosen and not TEMPORARY_ENVIRONMENT.search(sys.prefix):
        return sys.executable
    installer = Path(f"/proc/{os.getppid()}")
    folder = (installer / "cwd").resolve()
    if chosen:
        found = interpreter_at(chosen, folder)
    else:
        found = installers_python(os.fsdecode((installer / "cmdline").read_bytes()).split("\0"), folder)
    if not found:
        raise BuildError(
            f"there is no interpreter {chosen}."
            if chosen
            else "the installer hides which environment it installs into. "
            "Name its interpreter with --config-settings python=PATH."
        )
    return found


def examine(python: str) -> Target:
    done = subprocess.run([python, "-c", DESCRIBE], capture_output=True, text=True, cwd="/")
    if done.returncode != 0:
        reason = (done.stderr.strip().splitlines() or [f"status {done.returncode}"])[-1]
        raise BuildError(
            f"{python} cannot import PyTorch ({reason}). graphstep is compiled against the PyTorch that you "
            "have and never installs one, so install PyTorch 2.11 or later first. "
            "If yours is found through PYTHONPATH, add --no-build-isolation."
        )
    prefix, abi, *header_folders, torch, cpp_library = json.loads(done.stdout.splitlines()[-1])
    if [int(number) for number in re.findall(r"\d+", torch)[:2]] < [2, 11]:
        raise BuildError(f"it needs PyTorch 2.11 or later, and {python} has {torch}.")
    if not any(Path(folder, "Python.h").is_file() for folder in header_folders):
        raise BuildError(
            f"{python} has no C headers (there is no Python.h in {header_folders[-1]}). "
            "Install them; the package is python3-dev on Debian and Ubuntu, and python3-devel on Fedora."
        )
    return Target(python, Path(prefix), abi, cpp_library and Path(cpp_library))
