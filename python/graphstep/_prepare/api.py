"""The function that users call."""

import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch

from graphstep import _compat
from graphstep._errors import InputError
from graphstep._prepare.checked import CheckedCall, Options
from graphstep._prepare.errors import CaptureError
from graphstep._prepare.partial import PartlyPrepared
from graphstep._prepare.prepared import Prepared, WhollyPrepared
from graphstep._target import given_target

Result = TypeVar("Result")


def prepare(
    model: Callable[..., Result],
    args: Sequence[Any] | torch.Tensor,
    kwargs: Mapping[str, Any] | None = None,
    *,
    training: bool = False,
    multi_stream: bool = True,
    partial: bool = False,
    fold_batch_norm: bool = False,
    copy_outputs: bool = True,
    inputs: Callable[[int], Sequence[Any]] | None = None,
) -> Prepared[Result]:
    """Checks and captures `model(*args, **kwargs)`, and returns a callable that replays it.

    The model is left as it was found, train or eval mode included, and shares its weights with the result.

    Args:
        model: A module, or any callable.
        args: Example arguments. Their tensors fix the shapes and dtypes, and the rest are constants.
        kwargs: The same, by keyword.
        training: Captures the backward pass too, so that the result takes part in autograd. Otherwise the
            model runs as under `torch.no_grad()`.
        multi_stream: On a GPU, spreads independent ops over streams.
        partial: If the model cannot be captured, replays the submodules that can and runs the rest eagerly.
        fold_batch_norm: For inference, folds batch norms into the convolutions before them.
        copy_outputs: If false, on a GPU the next call overwrites the outputs, which saves a copy.
        inputs: Given a run's number, returns its `args`. By default they are drawn from the example.

    Raises:
        CaptureError: The model cannot be captured. The error has the findings and a capture to open.
    """
    target = given_target(model, args, kwargs)
    if training and fold_batch_norm:
        raise ValueError("fold_batch_norm is for inference; it cannot go with training=True")
    options = Options(training, multi_stream, fold_batch_norm, copy_outputs)
    try:
        checked = CheckedCall(target, options, inputs)
        if checked.is_replayable:
            _warn_of_training_mode(model, training)
            if change := checked.program.python_change:
                warnings.warn(f"the model {change}, which no replay does, so it runs eagerly", stacklevel=2)
            return WhollyPrepared(checked)
        if partial and checked.result["verdict"] != "failed":
            partly: Prepared[Result] = PartlyPrepared(checked)
            if not partly.parts:
                warnings.warn("no submodule is worth replaying on its own, so all runs eagerly", stacklevel=2)
            return partly
    except InputError as error:
        raise CaptureError(str(error)) from None
    raise _refusal(checked) from checked.program.error


def _warn_of_training_mode(model: Any, training: bool) -> None:
    modules = model.modules() if isinstance(model, torch.nn.Module) and not training else ()
    if any(isinstance(module, _compat.TRAINING_MODULES) and module.training for module in modules):
        warnings.warn(
            "the model is prepared for inference but is in training mode, so it goes on dropping out and "
            "updating batch norms; call model.eval() first",
            stacklevel=3,
        )


def _refusal(checked: CheckedCall) -> CaptureError:
    text = checked.check.text()
    if checked.result["replayable_submodules"]:
        text += "partial=True replays those submodules and runs the rest eagerly.\n"
    try:
        file = Path(tempfile.mkdtemp(prefix="graphstep-")) / "capture.gstep"
        checked.check.save(str(file))
    except (InputError, OSError) as error:
        return CaptureError(
            f"{checked.name} cannot be captured.\n\n{text}No capture was saved: {error}", checked.findings
        )
    return CaptureError(
        f"{checked.name} cannot be captured.\n\n{text}To step through it: graphstep {file}",
        checked.findings,
        file,
    )
