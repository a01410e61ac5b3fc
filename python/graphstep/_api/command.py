"""Calling the `graphstep` command that belongs to this package."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from graphstep._command import compiled_command

# By then the command has refused what it cannot open, or has become the window.
_REFUSAL_S = 1.0


class ReplayError(RuntimeError):
    """A capture cannot be read, replayed or shown. The message says why."""


def own_environment() -> dict[str, str]:
    """For graphstep's own processes, which `graphstep run` must not watch."""
    variables = {name: value for name, value in os.environ.items() if name != "GRAPHSTEP_RUN"}
    return variables | {"GRAPHSTEP_PYTHON": sys.executable}


def _refusal(text: str) -> ReplayError:
    return ReplayError(text.strip().removeprefix("graphstep: "))


def output_of(*words: str | Path) -> str:
    """Status 1 is a result, as when two captures differ."""
    done = subprocess.run(
        [compiled_command(), *words], capture_output=True, text=True, errors="replace", env=own_environment()
    )
    if done.returncode not in (0, 1):
        raise _refusal(done.stderr)
    return done.stdout


def show(name: str, options: list[str], needed: object = None) -> None:
    """Opens the window, and does not wait for it. `needed` is kept alive for as long as it is open."""
    with tempfile.TemporaryFile("w+") as errors:
        window = subprocess.Popen(
            [compiled_command(), *options, name],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=own_environment(),
            start_new_session=True,
        )
        threading.Thread(target=lambda: (window.wait(), needed), daemon=True).start()
        time.sleep(_REFUSAL_S)
        if window.returncode:
            errors.seek(0)
            raise _refusal(errors.read())
