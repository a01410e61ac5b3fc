"""Having this process watched as by `graphstep run`, for pytest and for notebooks. It imports no PyTorch."""

import contextlib
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from types import ModuleType
from typing import Any

from graphstep._api.command import own_environment
from graphstep._command import compiled_command
from graphstep._startup import sitecustomize

_VARIABLES = ("GRAPHSTEP_RUN", "GRAPHSTEP_RUN_SETTINGS", "PYTHONPATH")
# The command's program. It passes on what it was given, and lasts for as long as this process wants.
_STAND_IN = f"""import json, os, sys
print(json.dumps([os.environ[name] for name in {_VARIABLES}]), flush=True)
sys.stdin.readline()"""
_LONGEST_WAIT_S = 300


class WatchError(RuntimeError):
    """This process cannot be watched. The message says why."""


class Watcher:
    """It starts a `graphstep run` beside this process, unless the process is under one already."""

    def __init__(self, name: str, options: list[str]) -> None:
        """`name` is what the report and a baseline call the program. `options` are those of `run`."""
        self._command: subprocess.Popen[str] | None = None
        if not os.path.isdir(os.environ.get("GRAPHSTEP_RUN", "")):
            self._start_command(name, options)
        self._messages = importlib.import_module("graphstep._run.messages")
        vars(self._messages)["exits_on_problem"] = False
        self._read = 0

    def _start_command(self, name: str, options: list[str]) -> None:
        if "torch" in sys.modules:
            raise WatchError("PyTorch has been imported already, so graphstep cannot get underneath it")
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._command = subprocess.Popen(
            [compiled_command(), "run", *options, "--", sys.executable, "-Ic", _STAND_IN, "-m", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            env=own_environment(),
            start_new_session=True,
        )
        assert self._command.stdout
        if not (line := self._command.stdout.readline()):
            raise WatchError(self.finish()[1].strip().removeprefix("graphstep: "))
        os.environ.update(zip(_VARIABLES, json.loads(line), strict=True))
        sitecustomize.watch_for_torch()

    @staticmethod
    def _log() -> ModuleType | None:
        return sys.modules.get("graphstep._run.log")

    def begin(self, test: str) -> None:
        """What follows belongs to this test or cell, in child processes too."""
        os.environ["GRAPHSTEP_TEST"] = test
        if log := self._log():
            log.current().set_test(test)

    def tell(self, event: str, **fields: Any) -> None:
        self._messages.tell(event, test=self._messages.test(), **fields)

    def _has_news(self) -> bool:
        """Asking the command takes a moment, which most tests are spared."""
        with contextlib.suppress(FileNotFoundError), open(self._messages.file(), "rb") as file:
            file.seek(self._read)
            news = file.read().rpartition(b"\n")[0]
            self._read += len(news)
            return b'"finding"' in news or b'"capture"' in news
        return False

    def new_findings(self, asks_anyway: bool = False) -> list[dict[str, Any]]:
        """Of the current test, without the accepted ones. Each also has its `capture` and its `text`."""
        if not (self._has_news() or asks_anyway):
            return []
        reply = Path(self._messages.INBOX, uuid.uuid4().hex)
        self.tell("test-findings", reply=reply.name)
        deadline = time.monotonic() + _LONGEST_WAIT_S
        while not reply.exists():
            if time.monotonic() > deadline or (self._command and self._command.poll() is not None):
                raise WatchError("graphstep's command has stopped answering, so nothing is checked any more")
            time.sleep(0.005)
        return list(json.loads(reply.read_text()))

    @property
    def has_own_run(self) -> bool:
        return self._command is not None

    @staticmethod
    def stop_watching() -> None:
        """Some findings are made only at the end."""
        if watching := sys.modules.get("graphstep._run.watching"):
            watching.finish_now()

    def finish(self) -> tuple[int, str]:
        """The exit status and the report of the run that was started here, if one was."""
        command, self._command = self._command, None
        if command is None:
            return 0, ""
        self.stop_watching()
        # A fork may still hold the pipe, so closing it would not do.
        command.communicate("\n")
        with self._errors as errors:
            errors.seek(0)
            return command.returncode, errors.read()
