"""Telling the command what happens in the program. docs/protocol.md lists the messages.

Old interpreters must get as far as the version check, so the syntax here is plain.
"""

import contextlib
import importlib
import json
import os
import sys
import uuid
from collections.abc import Callable
from typing import Any

INBOX = os.environ.get("GRAPHSTEP_RUN", "")
_SETTINGS = json.loads(os.environ.get("GRAPHSTEP_RUN_SETTINGS", "{}"))
# This process's place in the job that it has joined.
member: Any = {}
# pytest and a notebook get an ImportError instead.
exits_on_problem = True


def settings() -> Any:
    return _SETTINGS


def test() -> str:
    """The test that is running, here or in a parent process."""
    return os.environ.get("GRAPHSTEP_TEST", "")


def append_line(path: str, fields: Any) -> None:
    """One write to a file in append mode, so that the lines of several processes do not mix."""
    line = json.dumps(fields, ensure_ascii=False) + "\n"
    # Neither a full disk nor a command that has gone may stop the program.
    with contextlib.suppress(OSError), open(path, "ab", buffering=0) as file:
        file.write(line.encode(errors="replace"))


def _local_events() -> str:
    """The command's file in memory, or nothing if the command is on another machine or has gone."""
    path: str = settings()["local_events"]
    with contextlib.suppress(OSError):
        if os.stat(path).st_ino == settings()["local_events_inode"]:
            return path
    return ""


def file() -> str:
    """Where the command reads them."""
    return _local_events() or os.path.join(INBOX, "events")


def tell(event: str, **fields: Any) -> None:
    append_line(file(), {"event": event, **fields})


class CaptureFile:
    """Where a capture is written, until the command gives it its name."""

    def __init__(self, stem: str) -> None:
        self.id, self._stem = uuid.uuid4().hex + ".gstep", stem

    @property
    def path(self) -> str:
        # The program may just have deleted the output folder.
        if _local_events():
            with contextlib.suppress(OSError):
                os.makedirs(INBOX, 0o700, exist_ok=True)
        return os.path.join(INBOX, self.id)

    def announce(self, whole: bool = True, findings: Any = (), problem: str = "") -> None:
        """Unless it is `whole`, the command takes it only if the program ends first. Its `findings` are
        reported even if the file is lost, or a `problem` kept it from being written."""
        by_launcher = os.environ.get("RANK", "")
        rank = member.get("rank", int(by_launcher) if by_launcher.isdecimal() else 0)
        stem = f"rank{rank}-{self._stem}" if member.get("world_size", 1) > 1 else self._stem
        tell(
            "capture",
            id=self.id,
            stem=stem,
            whole=whole,
            rank=rank,
            findings=findings,
            problem=problem,
            test=test(),
        )


def start_or_exit(run_torch: "Callable[[], None]") -> None:
    """Called in the midst of `import torch`, which `run_torch` carries on with.

    A program that cannot be watched is not left to run for hours.
    """
    imported: list[str] = []

    def import_torch(engine_folder: str) -> None:
        if not imported:
            imported.append(engine_folder)
            if settings()["emulate"]:
                importlib.import_module("graphstep._virtual_gpu").load_if_needed(engine_folder)
            run_torch()

    problem = importlib.import_module("graphstep._engine").startup_problem(import_torch=import_torch)
    if problem:
        tell("startup-problem", text=problem)
        if not exits_on_problem:
            raise ImportError(problem)
        sys.stdout.flush()
        os._exit(2)
    importlib.import_module("graphstep._run.watching").start()
