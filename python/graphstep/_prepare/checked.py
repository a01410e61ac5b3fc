"""Checking a call in the caller's own process."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from graphstep import _native
from graphstep._errors import InputError
from graphstep._finding import Finding
from graphstep._prepare.forms import in_keyword_order
from graphstep._prepare.program import CallersProgram, own_buffers
from graphstep._program import Program
from graphstep._target import Target

NO_OP = -1
# A check replaces attributes of PyTorch, which all threads share.
_one_at_a_time = threading.RLock()


@dataclass(frozen=True)
class Options:
    training: bool = False
    multi_stream: bool = True
    fold_batch_norm: bool = False
    copy_outputs: bool = True
    save_tensors: bool = True


def name_of(model: Any) -> str:
    return str(getattr(model, "__qualname__", type(model).__name__))


def run_check(program: Program, options: dict[str, Any]) -> _native.Check:
    """`options` are those of `CheckOptions` that depend on the caller."""
    if _native.recording():
        raise InputError("a model cannot be prepared or checked while graphstep is recording a call")
    check = _native.Check(program, json.dumps(options | {"folder": os.getcwd(), "timing": False}))
    with _one_at_a_time:
        # Under `graphstep run`, these calls and their streams are none of the program's.
        _native.call_unlogged(check.run)
    return check


class CheckedCall:
    """The outcome of `graphstep check` for one call."""

    def __init__(
        self,
        target: Target,
        options: Options,
        inputs: Callable[[int], Sequence[Any]] | None = None,
        once: bool = False,
    ) -> None:
        """`once` leaves out the warm-ups and the retraces."""
        self.options, self.inputs, self.name = options, inputs, name_of(target.callable)
        with torch.inference_mode(False):
            args, kwargs = own_buffers((target.args, in_keyword_order(target.kwargs)), options.training)
            self.target = Target(target.callable, args, kwargs)
            self.program = CallersProgram(self.target, options.training, inputs)
            settings = {
                "made_by": "prepare",
                "target": self.name,
                "inputs": name_of(inputs) if inputs else "",
                "train": options.training,
                "save_tensors": options.save_tensors,
                "streams": 0 if options.multi_stream else 1,
            }
            if once:
                settings |= {"warm_ups": 0, "retraces": 0}
            self.check = run_check(self.program, settings)
        if self.program.error is not None and not isinstance(self.program.error, Exception):
            raise self.program.error
        if changed := self.program.changed_result:
            self.check.note_changed_result(changed)
        self.result = json.loads(self.check.json())
        self.findings = [Finding.from_json(finding) for finding in self.result["findings"]]

    @property
    def is_replayable(self) -> bool:
        return bool(self.result["verdict"] == "replayable")

    def launchable(self) -> _native.PreparedModel:
        assert self.program.form is not None
        backward = self.program.backward
        return _native.PreparedModel(
            self.check,
            outputs=self.program.form.tensor_count,
            gradients=len(backward.inputs) + len(backward.leaves) if backward else 0,
            backward_op=backward.first_op if backward else NO_OP,
            seeds=backward.seeds if backward else [],
            fold_batch_norm=self.options.fold_batch_norm,
            streams=0 if self.options.multi_stream else 1,
            copy_outputs=self.options.copy_outputs,
        )
