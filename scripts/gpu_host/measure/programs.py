"""What each program in tests/programs does, in its faulty form and in its fixed one."""

import contextlib
import io
import runpy
import sys
import traceback
from pathlib import Path

import torch

from gpu_host import ROOT, Row
from gpu_host.measure.capturing import error_code, first_cause, first_line


def tasks() -> list[str]:
    """The arguments of each run. A program of the kind "clean" has only one form."""
    return [
        file.name + option
        for file in sorted((ROOT / "tests/programs").glob("*.py"))
        for option in ([""] if "# kind: clean" in file.read_text() else ["", " --fixed"])
    ]


def command_of(task: str) -> list[str]:
    name, *options = task.split()
    return [str(ROOT / "tests/programs" / name), *options]


def measure(task: str) -> Row:
    sys.argv = command_of(task)
    if "cuda:1" in Path(sys.argv[0]).read_text() and torch.cuda.device_count() < 2:
        return {"outcome": "needs two GPUs"}
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception as error:
        cause = first_cause(error)
        frames = traceback.extract_tb(cause.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == sys.argv[0]]
        return {"outcome": "raises", "text": first_line(cause), "code": error_code(cause), "lines": lines}
    is_right = printed.getvalue().rstrip().endswith("True")
    return {"outcome": "right" if is_right else "wrong", "text": printed.getvalue()[-300:]}
