"""What `--module` and `--function` share: which calls are recorded, and in which check."""

import difflib
import os
import re
import weakref
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import torch

from graphstep import _compat, _native
from graphstep._compiled import watch
from graphstep._run import graphs, messages
from graphstep._run.own_calls import OwnCalls
from graphstep._slots import Slot
from graphstep._target import Target

MOST_NEAR_NAMES = 8


def _mode_of(module: torch.nn.Module | None) -> str:
    return "" if module is None else "train" if module.training else "eval"


class ChosenCalls:
    """A module's calls in train mode and those in eval mode each have a check of their own."""

    def __init__(self, kind: str) -> None:
        self.name: str = messages.settings()[kind]
        self._kind, self._process = kind, os.getpid()
        self._checks: dict[str, OwnCalls] = {}
        self._skipped = Counter[str]()
        self._module: Callable[[], torch.nn.Module | None] = lambda: None
        self._is_found = self._is_in_compiled_code = self._has_ended = False
        watch.wants_eager_call.append(self._needs_eager_call)

    def follow_into_rank(self) -> None:
        """Forks are left alone, unless they join a job."""
        if not self._checks:
            self._process = os.getpid()

    def can_record(self) -> bool:
        # A capture or a check has a recorder of its own.
        if self._has_ended or _native.recording() or graphs.is_capturing():
            return False
        if os.getpid() != self._process or torch.utils.data.get_worker_info() is not None:
            return False
        # A checkpoint calls the module again from the backward pass, and cuts that call short.
        return not _compat.is_in_backward()

    def _is_finished(self, mode: str) -> bool:
        return mode in self._checks and self._checks[mode].is_finished

    def _needs_eager_call(self) -> bool:
        """Inside compiled code nothing is called, so what may be in there would never be found."""
        is_wanted = self._is_in_compiled_code and not self._is_finished(_mode_of(self._module()))
        return self.can_record() and (not self._is_found or is_wanted)

    def call(
        self,
        module: torch.nn.Module | None,
        target: Target,
        roots: Callable[[], list[Slot]],
        unrecorded: Callable[[], Any],
    ) -> Any:
        """`module` is the one whose mode counts. The rest are as `OwnCalls.record` takes them."""
        mode = _mode_of(module)
        if not self._is_found:
            self._is_found, self._is_in_compiled_code = True, watch.is_in_compiled_call()
        if module is not None:
            self._module = weakref.ref(module)
        if self._skipped[mode] < messages.settings()["skip"]:
            self._skipped[mode] += 1
            return unrecorded()
        if not self._checks:
            messages.tell("matched", kind=self._kind, in_compiled_code=self._is_in_compiled_code)
        if mode not in self._checks:
            stem = re.sub(r"[^\w.]", "_", self.name)[:100].lstrip(".")
            self._checks[mode] = OwnCalls(stem, {"made_by": self._kind, "target": self.name, "mode": mode})
        if self._is_finished(mode) or any(check.lock.locked() for check in list(self._checks.values())):
            return unrecorded()
        return self._checks[mode].record(target, roots, unrecorded)

    def names_seen(self) -> Iterable[str]:
        """Those that the option could have been given."""
        raise NotImplementedError

    def finish(self) -> None:
        if self._has_ended or os.getpid() != self._process:
            return
        self._has_ended = True
        if not self._checks:
            near = difflib.get_close_matches(self.name, set(self.names_seen()), MOST_NEAR_NAMES, cutoff=0)
            messages.tell("near-names", kind=self._kind, names=near, skipped=self._skipped.total())
        for check in self._checks.values():
            check.finish()
