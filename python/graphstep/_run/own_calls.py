"""A module's or a function's successive calls in the program, recorded as warm-ups, capture and retraces."""

import contextlib
import json
import os
import threading
from collections.abc import Callable
from typing import Any

import torch

from graphstep import _native
from graphstep._errors import InputError, Raised
from graphstep._frames import own_call
from graphstep._program import Program
from graphstep._run import log, messages
from graphstep._slots import Slot, walk
from graphstep._state import NamedTensor, tensor_slots
from graphstep._target import Target


class _OwnCall(Program):
    """The arguments, the grad mode, the result and any exception are the program's."""

    def __init__(self) -> None:
        super().__init__()
        self.outcome: list[Any] = []

    def aim_at(self, target: Target, roots: list[Slot]) -> None:
        self.target, self._roots, self._slots, self.outcome = target, roots, walk(roots), []

    def load(self, target: str, inputs: str, folder: str, train: bool, device: str = "cpu") -> None:
        held = tensor_slots(self._slots + walk([Slot("", self._arguments(0, False))]))
        self._note_devices([slot.value for slot in held])

    def _arguments(self, run: int, is_capture: bool) -> Any:
        return self.target.args, self.target.kwargs

    def _with_gradients(self) -> bool:
        return torch.is_grad_enabled()

    def call(self, capturing: bool) -> Raised | None:
        # Told that a capture is under way, a model may compute otherwise.
        with contextlib.ExitStack() as self._exits:
            self._start_watching()
            raised = super().call(capturing=False)
        self.outcome = self.outcome or [self._result, None]
        return raised

    def _note_raised(self, error: BaseException) -> Raised:
        self.outcome = [None, error]
        return Raised.of(error)

    def state(self) -> list[NamedTensor]:
        state = super().state()
        self._inputs, self._args, self._kwargs = [], (), {}
        return state


class OwnCalls:
    """One check. `options` say what it is of, and `stem` begins its file's name."""

    def __init__(self, stem: str, options: dict[str, Any]) -> None:
        self.is_finished = False
        self.lock = threading.Lock()
        self._options = options
        self._file = messages.CaptureFile(stem)
        self._program: _OwnCall | None = None
        self._check: _native.Check | None = None
        self._problem = ""

    def record(self, target: Target, roots: Callable[[], list[Slot]], unrecorded: Callable[[], Any]) -> Any:
        """Makes the call. `roots` hold its state, and `unrecorded` makes it if recording cannot begin."""
        with self.lock:
            program = self._program = self._program or _OwnCall()
            recorded = False
            with log.best_effort(f"record {self._options['target']}"):
                program.aim_at(target, roots())
                self._check = self._check or self._start_check(program)
                self._check.make_run()
                # Ctrl+C is no finding.
                if isinstance(program.outcome[1], Exception | None):
                    self._save(self._check)
                    recorded = True
            outcome = program.outcome
            # Nothing of the program's may be kept alive.
            program.aim_at(Target(lambda: None, (), {}), [])
            if not (recorded and self._check and self._check.wants_call()):
                self._stop()
        if not outcome:
            return unrecorded()
        if outcome[1] is not None:
            log.mark_reported(outcome[1])
            raise outcome[1]
        return outcome[0]

    def _start_check(self, program: Program) -> _native.Check:
        options = {name: messages.settings()[name] for name in ("warm_ups", "retraces", "save_tensors")}
        options |= {"folder": os.getcwd(), "timing": False, "called_at": own_call()._asdict()}
        # The tensors go into the log, which a forked process has yet to start.
        log.current()
        check = _native.Check(program, json.dumps(options | self._options))
        check.load()
        return check

    def _save(self, check: _native.Check) -> None:
        """After each call, in case the program gets no further. A failure must not end the check."""
        if check.evaluate_so_far():
            try:
                check.save(self._file.path, in_process_log=True)
                self._problem = ""
            except InputError as unsaved:
                self._problem = str(unsaved)
            self._file.announce(False, json.loads(check.json())["findings"], self._problem)

    def _stop(self) -> None:
        result = json.loads(self._check.json()) if self._check and self._check.has_verdict() else None
        self.is_finished, self._check, self._program = True, None, None
        if result:
            self._file.announce(findings=result["findings"], problem=self._problem)

    def finish(self) -> None:
        """When the program ends."""
        if self._check:
            with log.best_effort(f"save the calls of {self._options['target']}"):
                self._check.take_last_run_as_capture()
                self._save(self._check)
            self._stop()
