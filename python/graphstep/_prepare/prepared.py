"""What `prepare` returns."""

import abc
import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch

from graphstep import _native
from graphstep._errors import InputError
from graphstep._prepare.checked import CheckedCall
from graphstep._prepare.errors import CaptureError, Finding, MismatchError
from graphstep._prepare.forms import CallForm
from graphstep._prepare.replay import Replay
from graphstep._target import Target
from graphstep._trees import map_tensors

Result = TypeVar("Result")


class Prepared(abc.ABC, Generic[Result]):
    """A model whose calls are replayed. Call it as you called the model."""

    model: Callable[..., Result]
    findings: list[Finding]
    """What the check found: warnings and notes, and with `partial=True` what keeps the rest eager."""
    parts: list[str]
    """The paths of the submodules that are replayed; `[""]` for the whole model."""

    def __init__(self, checked: CheckedCall) -> None:
        self.model, self.findings, self._checked = checked.target.callable, checked.findings, checked

    @abc.abstractmethod
    def __call__(self, *args: Any, **kwargs: Any) -> Result: ...

    def save(self, file: str | os.PathLike[str]) -> None:
        """Writes the capture, for the window or `graphstep diff`. Raises `OSError` if that fails."""
        try:
            self._save(os.fspath(file))
        except InputError as error:
            raise OSError(str(error)) from None

    def _save(self, file: str) -> None:
        self._checked.check.save(file)

    def __repr__(self) -> str:
        parts = "" if self.parts == [""] else f", replaying {', '.join(self.parts) or 'nothing'}"
        return f"<graphstep.Prepared {self._checked.name}{parts}>"


def _autocast_dtype(device: str) -> torch.dtype | None:
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None


class WhollyPrepared(Prepared[Result]):
    def __init__(self, checked: CheckedCall) -> None:
        super().__init__(checked)
        self.parts = [""]
        self._form = CallForm(checked.target.args, checked.target.kwargs)
        self._constants = checked.program.constants
        self._constants.start_watching()
        self._device = checked.result["device"]
        self._autocast = _autocast_dtype(self._device)
        self._replay = Replay(checked)

    def __call__(self, *args: Any, **kwargs: Any) -> Result:
        if _native.recording():
            # A check or a capture has to see the ops, and a replay hides them.
            with torch.set_grad_enabled(self._checked.options.training and torch.is_grad_enabled()):
                return self.model(*args, **kwargs)
        inputs = self._form.tensors_of(args, kwargs)
        self._constants.require_same()
        if (autocast := _autocast_dtype(self._device)) != self._autocast:
            raise MismatchError(
                f"autocast is {autocast or 'off'}, but was {self._autocast or 'off'} in prepare()"
            )
        self._replay.weights.follow()
        if self._checked.options.training and torch.is_grad_enabled():
            self._cover_gradients(inputs)
        result: Result = self._replay.form.build(self._replay(inputs))
        return result

    def _cover_gradients(self, inputs: list[torch.Tensor]) -> None:
        """Captures again the first time that an input needs a gradient which the example did not."""
        covered = self._replay.wants_gradient
        wanted = [had or tensor.requires_grad for had, tensor in zip(covered, inputs, strict=True)]
        if wanted == covered:
            return
        example, flags = self._checked.target, iter(wanted)
        args, kwargs = map_tensors(
            lambda tensor: tensor.detach().requires_grad_(next(flags)), (example.args, example.kwargs)
        )
        checked = CheckedCall(Target(self.model, args, kwargs), self._checked.options)
        if not checked.is_replayable:
            raise CaptureError(
                f"the inputs' gradients cannot be captured.\n\n{checked.text()}", checked.findings
            )
        self._checked, self._replay = checked, Replay(checked)

    def _save(self, file: str) -> None:
        if self._replay.native.folded_norms() > 0:
            self._replay.native.save_rewritten(file)
        else:
            super()._save(file)
