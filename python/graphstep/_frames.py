"""Whose code a stack frame is in."""

import functools
import importlib.util
import os
import re
import sysconfig
import traceback
from typing import NamedTuple

# The file name that graphstep gives to the functions which Inductor writes around Triton's launchers.
INDUCTORS_LAUNCHER = "<Inductor's launcher>"


class Frame(NamedTuple):
    file: str
    line: int
    function: str


def _folder_of(package: str) -> str | None:
    spec = importlib.util.find_spec(package)
    return os.path.dirname(spec.origin) if spec and spec.origin else None


@functools.cache
def file_owners() -> dict[str, str]:
    """Owners by the beginning of a file's path. The longest match counts, and the default is "user"."""
    standard = sysconfig.get_path("stdlib")
    owners = {
        "<frozen ": "library",
        # The code that torch.fx writes.
        "<eval_with_key>": "library",
        INDUCTORS_LAUNCHER: "library",
        f"{standard}/": "library",
        f"{standard}/site-packages/": "user",
        f"{standard}/dist-packages/": "user",
        f"{standard}/bdb.py": "debugger",
        f"{standard}/pdb.py": "debugger",
        f"{os.path.dirname(__file__)}/": "graphstep",
    }
    for package, part in (("torch", ""), ("numpy", ""), ("triton", ""), ("torchvision", "ops/")):
        if folder := _folder_of(package):
            owners[f"{folder}/{part}"] = "library"
    return owners


@functools.cache
def is_generated(file: str) -> bool:
    """Inductor names a file after its hash, wherever its cache is."""
    return re.search(r"/(\w\w)/c\1\w{49}\.py$", file) is not None


@functools.cache
def owner_of(file: str) -> str:
    if is_generated(file):
        return "library"
    owners = file_owners()
    return owners.get(
        max((prefix for prefix in owners if file.startswith(prefix)), key=len, default=""), "user"
    )


def is_own_code(file: str) -> bool:
    """Whether the user wrote the file, rather than installed it."""
    return owner_of(file) == "user" and "/site-packages/" not in file and "/dist-packages/" not in file


def own_call() -> Frame:
    """The innermost frame of this thread that the user wrote."""
    frames = (
        Frame(frame.f_code.co_filename, line or 0, frame.f_code.co_name)
        for frame, line in traceback.walk_stack(None)
    )
    return next((frame for frame in frames if is_own_code(frame.file)), Frame("", 0, ""))
