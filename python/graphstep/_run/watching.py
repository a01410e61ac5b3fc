"""Putting every watcher into the program's PyTorch."""

import atexit
import signal
import sys
import threading
from typing import Any

import torch

from graphstep._errors import Raised
from graphstep._run import compiled, emulated_cuda, events, findings, graphs, nimble
from graphstep._run.chosen_module import ChosenModule


def start() -> None:
    settings = events.settings()
    events.tell("started")
    # Unlike is_available(), this leaves the driver alone, so the program can still fork or choose its GPU.
    if settings["emulate"] and torch.cuda.device_count() == 0:
        emulated_cuda.install()
    else:
        graphs.watch_real_graphs()
    vars(torch.cuda).setdefault("Nimble", nimble.Nimble)
    compiled.watch_inductor()
    chosen = ChosenModule(settings) if settings["module"] else None
    atexit.register(_finish, chosen)


def _finish(chosen: ChosenModule | None) -> None:
    # A second Ctrl+C must not lose what the first has left to save.
    is_main = threading.current_thread() is threading.main_thread()
    handler: Any = signal.signal(signal.SIGINT, signal.SIG_IGN) if is_main else None
    error = getattr(sys, "last_value", None)
    graphs.end_open_capture(error)
    if chosen:
        chosen.finish()
    if isinstance(error, Exception) and not findings.is_reported(error):
        raised = Raised.of(error)
        findings.report(
            "exception",
            f"The program ended with {raised.type}: {raised.message}",
            "Mend the program; its traceback is in its own output.",
            findings.stack_from(raised.stack),
        )
    if handler is not None:
        signal.signal(signal.SIGINT, handler)
