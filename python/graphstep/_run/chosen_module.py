"""`--module NAME`: one module's own successive calls, recorded as warm-ups, capture and retraces."""

import contextlib
import difflib
import json
import os
import re
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

from graphstep import _compat, _native
from graphstep._compat import compiler
from graphstep._compiled import watch
from graphstep._errors import InputError, Raised
from graphstep._program import Program
from graphstep._run import graphs, log, messages
from graphstep._run.variables import users_frames, variables_of
from graphstep._slots import Slot, reachable, walk
from graphstep._state import NamedTensor, tensor_slots
from graphstep._target import Target

MOST_NEAR_NAMES = 8


class _OwnCalls(Program):
    """The arguments, the grad mode, the result and any exception are the program's."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self._roots = [Slot("", module)]
        self.target = Target(module, (), {})
        self.outcome: list[Any] = []

    def load(self, target: str, inputs: str, folder: str, train: bool, device: str = "cpu") -> None:
        self._slots = walk(self._roots)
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


class ChosenModule:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._name, self._settings = settings["module"], settings
        self._process = os.getpid()
        self._module: torch.nn.Module | None = None
        self._paths = weakref.WeakKeyDictionary[torch.nn.Module, set[str]]()
        self._names_called: set[str] = set()
        self._recording = threading.Lock()
        self._check: _native.Check | None = None
        self._file = self._new_file()
        self._problem = ""
        self._finished = False
        self._is_in_compiled_code = False
        watch.wants_eager_call.append(self._needs_eager_call)
        self._program: _OwnCalls | None = None
        call_impl: Callable[..., Any] = _compat.module_call()
        self._call_impl = call_impl

        def watched(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or not self._is_next(module):
                return call_impl(module, *args, **kwargs)
            return self._record(module, args, kwargs)

        self._watched = watched
        _compat.set_module_call(watched)

    def _new_file(self) -> messages.CaptureFile:
        return messages.CaptureFile(re.sub(r"[^\w.]", "_", self._name)[:100].lstrip("."))

    def follow_into_rank(self) -> None:
        """Forks are left alone, unless they join a job."""
        if self._check is None:
            self._process, self._file = os.getpid(), self._new_file()

    def _is_next(self, module: torch.nn.Module) -> bool:
        # A capture or a check has a recorder of its own.
        if self._finished or _native.recording() or graphs.is_capturing():
            return False
        if os.getpid() != self._process or torch.utils.data.get_worker_info() is not None:
            return False
        # A checkpoint calls the module again from the backward pass, and cuts that call short.
        if _compat.is_in_backward():
            return False
        if self._module is None:
            with log.best_effort("name a module"):
                names = self._names_of(module)
                self._names_called |= names
                if self._name in names:
                    self._module, self._is_in_compiled_code = module, watch.is_in_compiled_call()
                    messages.tell("module-matched", in_compiled_code=self._is_in_compiled_code)
        return module is self._module and not self._recording.locked()

    def _needs_eager_call(self) -> bool:
        """Inside compiled code no module is called, so a module that may be in there would never be found."""
        is_elsewhere = (
            self._finished or _native.recording() or graphs.is_capturing() or os.getpid() != self._process
        )
        return not is_elsewhere and (self._module is None or self._is_in_compiled_code)

    def _names_of(self, module: torch.nn.Module) -> set[str]:
        if module not in self._paths:
            # Its parent may never be called, as when the program calls `generate`.
            for name, root in [*_modules_in_variables(), ("", module)]:
                for path, inner in root.named_modules(remove_duplicate=False):
                    known = self._paths.setdefault(inner, set())
                    known |= {path, f"{name}.{path}".strip(".")} - {""}
        kind = type(compiler.uncompiled_module(module))
        return self._paths[module] | {kind.__name__, f"{kind.__module__}.{kind.__qualname__}"}

    def _record(self, module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self._recording:
            program = self._program = self._program or _OwnCalls(module)
            program.target, program.outcome = Target(module, args, kwargs), []
            recorded = False
            with log.best_effort(f"record {self._name}"):
                self._check = self._check or self._start_check(program)
                self._check.make_run()
                # Ctrl+C is no finding.
                if isinstance(program.outcome[1], Exception | None):
                    self._save(self._check)
                    recorded = True
            outcome, program.outcome, program.target = program.outcome, [], Target(module, (), {})
            if not (recorded and self._check and self._check.wants_call()):
                self._stop()
        if not outcome:
            return self._call_impl(module, *args, **kwargs)
        if outcome[1] is not None:
            log.mark_reported(outcome[1])
            raise outcome[1]
        return outcome[0]

    def _start_check(self, program: Program) -> _native.Check:
        options = {name: self._settings[name] for name in ("warm_ups", "retraces", "save_tensors")}
        options |= {"made_by": "module", "target": self._name, "folder": os.getcwd(), "timing": False}
        # The tensors go into the log, which a forked process has yet to start.
        log.current()
        check = _native.Check(program, json.dumps(options))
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
        self._finished, self._check, self._program, self._module = True, None, None, None
        if _compat.module_call() is self._watched:
            _compat.set_module_call(self._call_impl)
        if result:
            self._file.announce(findings=result["findings"], problem=self._problem)

    def finish(self) -> None:
        if self._finished or os.getpid() != self._process:
            return
        if self._check is None:
            near = difflib.get_close_matches(self._name, self._names_called, MOST_NEAR_NAMES, cutoff=0)
            messages.tell("near-names", names=near)
            return
        with log.best_effort(f"save the calls of {self._name}"):
            self._check.take_last_run_as_capture()
            self._save(self._check)
        self._stop()


def _modules_in_variables() -> Iterator[tuple[str, torch.nn.Module]]:
    for slot, _ in reachable(variables_of(users_frames()), through_modules=False):
        if issubclass(type(slot.value), torch.nn.Module):
            yield slot.name, slot.value
