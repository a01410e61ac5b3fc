"""Telling the command what happens in the program. docs/protocol.md lists the events.

Old interpreters must get as far as the version check, so the syntax here is plain.
"""

import contextlib
import importlib
import json
import os
import sys
import uuid
from typing import Any

INBOX = os.environ.get("GRAPHSTEP_RUN", "")
# This process's place in the job that it has joined.
member: Any = {}


def settings() -> Any:
    with open(os.path.join(INBOX, "settings"), encoding="utf-8") as file:
        return json.load(file)


def append_line(path: str, fields: Any) -> None:
    """One write to a file in append mode, so that the lines of several processes do not mix."""
    line = json.dumps(fields, ensure_ascii=False) + "\n"
    # A process that outlives the command has nobody to tell.
    with contextlib.suppress(FileNotFoundError), open(path, "ab", buffering=0) as file:
        file.write(line.encode(errors="replace"))


def tell(event: str, **fields: Any) -> None:
    append_line(os.path.join(INBOX, "events"), {"event": event, **fields})


class CaptureFile:
    """Where a capture is written, until the command gives it its name."""

    def __init__(self, stem: str) -> None:
        self.id, self._stem = uuid.uuid4().hex + ".gstep", stem
        self.path = os.path.join(INBOX, self.id)

    def announce(self, whole: bool = True) -> None:
        """Unless it is `whole`, the command takes it only if the program ends first."""
        by_launcher = os.environ.get("RANK", "")
        rank = member.get("rank", int(by_launcher) if by_launcher.isdecimal() else 0)
        stem = f"rank{rank}-{self._stem}" if member.get("world_size", 1) > 1 else self._stem
        tell("capture", id=self.id, stem=stem, whole=whole, rank=rank)


def start_or_exit() -> None:
    """A program that cannot be watched is not left to run for hours."""
    problem = importlib.import_module("graphstep._engine").obstacle()
    if problem:
        tell("obstacle", text=problem)
        sys.stdout.flush()
        os._exit(2)
    importlib.import_module("graphstep._run.watching").start()
