"""What `prepare` returns."""

import abc
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, SupportsIndex, TypeVar

import torch

from graphstep import _native
from graphstep._errors import InputError
from graphstep._finding import Finding
from graphstep._prepare.checked import CheckedCall, Options, name_of
from graphstep._prepare.errors import CaptureError, MismatchError
from graphstep._prepare.forms import CallForm
from graphstep._prepare.model_guards import ModelGuards
from graphstep._prepare.replay import Replay
from graphstep._target import Target
from graphstep._trees import map_tensors

Result = TypeVar("Result")
_SHARED_ATTRIBUTES = ("_parameters", "_buffers", "_non_persistent_buffers_set", "_modules")


class _Recipe(NamedTuple):
    target: Target
    options: Options
    inputs: Callable[[int], Sequence[Any]] | None
    parts: list[str]


class Prepared(torch.nn.Module, abc.ABC, Generic[Result]):
    """A model whose calls are replayed. Call it as you called the model, or put it in the model's place."""

    model: Callable[..., Result]
    findings: list[Finding]
    """What the check found: warnings and notes, and with `partial=True` what keeps the rest eager."""
    parts: list[str]
    """The paths of the submodules that are replayed; `[""]` for the whole model."""

    def __init__(self, checked: CheckedCall) -> None:
        self._stand_in_for(checked.target.callable)
        self.findings, self._checked = checked.findings, checked
        self._is_for_training = checked.options.training

    def _stand_in_for(self, model: Callable[..., Result]) -> None:
        """The model's weights and submodules keep their names, in a state dict too."""
        super().__init__()
        vars(self)["model"] = model
        if isinstance(model, torch.nn.Module):
            vars(self).update(
                {name: vars(model)[name] for name in _SHARED_ATTRIBUTES}, training=model.training
            )

    @abc.abstractmethod
    def forward(self, *args: Any, **kwargs: Any) -> Result: ...

    if TYPE_CHECKING:

        def __call__(self, *args: Any, **kwargs: Any) -> Result: ...

    else:

        def __getattr__(self, name: str) -> Any:
            model = vars(self).get("model")
            if isinstance(model, torch.nn.Module) and not name.startswith("__"):
                return getattr(model, name)
            return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        """An attribute of the model is set in the model, where it makes a difference."""
        model = vars(self).get("model")
        is_own = name.startswith("_") or name in ("findings", "parts", "training")
        if not is_own and isinstance(model, torch.nn.Module) and hasattr(model, name):
            setattr(model, name, value)
        else:
            object.__setattr__(self, name, value)

    def train(self, mode: bool = True) -> Self:
        if isinstance(self.model, torch.nn.Module):
            self.model.train(mode)
        self.training = mode
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A copy has a model of its own, and prepares it when it is first called."""
        recipe = _Recipe(self._checked.target, self._checked.options, self._checked.inputs, self.parts)
        return object.__new__, (_Copy,), {"recipe": recipe, "findings": self.findings}

    def _require_no_gradient(self, inputs: list[torch.Tensor]) -> None:
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs):
            raise MismatchError(
                "an input needs a gradient, which a model that is prepared for inference does not give; "
                "prepare it with training=True, or call it under torch.no_grad() or on a detached input"
            )

    def _call_eagerly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Result:
        with torch.set_grad_enabled(self._is_for_training and torch.is_grad_enabled()):
            return self.model(*args, **kwargs)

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
        return f"<graphstep.Prepared {name_of(self.model)}{parts}>"


def _autocast_dtype(device: str) -> torch.dtype | None:
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None


class WhollyPrepared(Prepared[Result]):
    def __init__(self, checked: CheckedCall) -> None:
        super().__init__(checked)
        self.parts = [""]
        self._form = CallForm(checked.target.args, checked.target.kwargs)
        self._device = checked.result["device"]
        self._autocast = _autocast_dtype(self._device)
        self._replay, self._guards = Replay(checked), ModelGuards(checked.program)
        self._is_eager = bool(checked.program.python_change)

    def forward(self, *args: Any, **kwargs: Any) -> Result:
        if _native.recording():
            # A check or a capture has to see the ops, and a replay hides them.
            return self._call_eagerly(args, kwargs)
        inputs = self._form.tensors_of(args, kwargs)
        if not self._checked.options.training:
            self._require_no_gradient(inputs)
        if self._is_eager:
            return self._call_eagerly(args, kwargs)
        self._replay.weights.follow()
        self._guards.require_same()
        if (autocast := _autocast_dtype(self._device)) != self._autocast:
            raise MismatchError(
                f"autocast is {autocast or 'off'}, but was {self._autocast or 'off'} in prepare()"
            )
        if not self._replay.fits_layouts(inputs):
            return self._call_eagerly(args, kwargs)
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
                f"the inputs' gradients cannot be captured.\n\n{checked.check.text()}", checked.findings
            )
        self._checked, self._replay, self._guards = checked, Replay(checked), ModelGuards(checked.program)

    def _save(self, file: str) -> None:
        if self._replay.native.folded_norms() > 0:
            self._replay.native.save_rewritten(file)
        else:
            super()._save(file)


class _Copy(Prepared[Result]):
    """What `copy.deepcopy` and `pickle` make of a prepared model."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._stand_in_for(state["recipe"].target.callable)
        self._recipe: _Recipe = state["recipe"]
        self._prepared: Prepared[Result] | None = None
        self.findings, self.parts = state["findings"], self._recipe.parts
        self._is_for_training = self._recipe.options.training

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return object.__new__, (_Copy,), {"recipe": self._recipe, "findings": self.findings}

    def _prepare(self) -> Prepared[Result]:
        from graphstep._prepare.api import prepare

        if self._prepared is None:
            target, options, inputs, parts = self._recipe
            self._prepared = prepare(
                target.callable,
                target.args,
                target.kwargs,
                training=options.training,
                multi_stream=options.multi_stream,
                partial=parts != [""],
                fold_batch_norm=options.fold_batch_norm,
                copy_outputs=options.copy_outputs,
                inputs=inputs,
            )
        return self._prepared

    def forward(self, *args: Any, **kwargs: Any) -> Result:
        if _native.recording():
            return self._call_eagerly(args, kwargs)
        return self._prepare().forward(*args, **kwargs)

    def _save(self, file: str) -> None:
        self._prepare()._save(file)
