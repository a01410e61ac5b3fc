"""`check` and `assert_replayable`."""

import json
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from graphstep import _native
from graphstep._api import command
from graphstep._api.html import report_html
from graphstep._errors import InputError, Raised
from graphstep._finding import Finding, Verdict
from graphstep._frames import own_call
from graphstep._prepare.checked import name_of, run_check
from graphstep._program import Program
from graphstep._settings import project_settings
from graphstep._target import Target, given_target


class _GivenModel(Program):
    def __init__(self, target: Target, inputs: Callable[[int], Sequence[Any]] | None) -> None:
        super().__init__()
        self.target, self._input_source = target, ("inputs", inputs) if inputs else None
        self.interruption: BaseException | None = None

    def load(self, target: str, inputs: str, folder: str, train: bool, device: str = "cpu") -> None:
        self.on_gpu = torch.cuda.is_initialized()
        self._adopt(self.target, train, "auto")

    def _note_raised(self, error: BaseException) -> Raised:
        if not isinstance(error, Exception):
            self.interruption = error
        return Raised.of(error)


class Report:
    """What `check` found. It prints as `graphstep check` does, and a notebook shows it as HTML."""

    def __init__(self, check: _native.Check, result: dict[str, Any]) -> None:
        self._check, self._result = check, result
        self.verdict: Verdict = result["verdict"]
        self.findings: list[Finding] = [Finding.from_json(finding) for finding in result["findings"]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the capture, for `graphstep.open` and every command. It replaces no other kind of file."""
        try:
            self._check.save(os.fspath(path))
        except InputError as error:
            raise OSError(str(error)) from None

    def show(self) -> None:
        """Opens the capture in graphstep's window, and returns at once."""
        folder = tempfile.TemporaryDirectory(prefix="graphstep-")
        self.save(file := Path(folder.name, "capture.gstep"))
        command.show(str(file), [], needed=folder)

    def __str__(self) -> str:
        return str(self._result["text"])

    def __repr__(self) -> str:
        rules = [finding.rule for finding in self.findings]
        return f"<graphstep.Report of {self._result['target']}: {self.verdict}, findings {rules}>"

    def __bool__(self) -> bool:
        """Whether it is replayable, so that `assert check(...)` cannot pass by mistake."""
        return self.verdict == "replayable"

    def _repr_html_(self) -> str:
        device = (
            "virtual GPU"
            if self._result["emulated"]
            else "GPU"
            if self._result["device"] == "cuda"
            else "CPU"
        )
        summary = (
            f"{self._result['target']}, {self._result['ops']:,} ops on the {device}. {self._result['reason']}"
        )
        return report_html(self.verdict, summary, self.findings)


def check(
    model: Callable[..., Any],
    args: Sequence[Any] | torch.Tensor,
    kwargs: Mapping[str, Any] | None = None,
    *,
    training: bool = False,
    inputs: Callable[[int], Sequence[Any]] | None = None,
) -> Report:
    """Says whether `model(*args, **kwargs)` can be captured and replayed, as `graphstep check` does.

    The model is called six times, and is left as it was found. If it raises, the verdict is `failed`.

    Args:
        model: A module, or any callable, such as a whole training step.
        args: Example arguments.
        kwargs: The same, by keyword.
        training: Adds a backward pass from the outputs.
        inputs: Given a run's number, returns its `args`. By default they are drawn from the example.

    Raises:
        ValueError: The check cannot be made, or pyproject.toml has a bad setting.
    """
    program = _GivenModel(given_target(model, args, kwargs), inputs)
    _, settings = project_settings()
    options = {
        "made_by": "python",
        "target": name_of(model),
        "inputs": name_of(inputs) if inputs else "",
        "train": training,
        "called_at": own_call()._asdict(),
        "save_tensors": not settings.get("no-tensors"),
    }
    options |= {key.replace("-", "_"): settings[key] for key in ("warm-ups", "retraces") if key in settings}
    try:
        with torch.inference_mode(False):
            made = run_check(program, options)
        if program.interruption:
            raise program.interruption
        return Report(
            made, json.loads(made.accepted_json(settings.get("ignore", []), settings.get("baseline", "")))
        )
    except InputError as error:
        raise ValueError(str(error)) from None


def assert_replayable(
    model: Callable[..., Any],
    args: Sequence[Any] | torch.Tensor,
    kwargs: Mapping[str, Any] | None = None,
    *,
    training: bool = False,
    inputs: Callable[[int], Sequence[Any]] | None = None,
) -> Report:
    """As `check`, but raises `AssertionError` with the findings and a capture's path unless it is replayable.

    Findings that a comment, the baseline or pyproject.toml accepts do not count. `not-checked` is no pass.
    """
    __tracebackhide__ = True
    report = check(model, args, kwargs, training=training, inputs=inputs)
    if report._result["passes"]:
        return report
    try:
        report.save(file := Path(tempfile.mkdtemp(prefix="graphstep-"), "capture.gstep"))
        saved = f"To step through it: graphstep {file}"
    except OSError as error:
        saved = f"No capture was saved: {error}"
    raise AssertionError(f"The verdict on {name_of(model)} is {report.verdict}.\n\n{report}{saved}")
