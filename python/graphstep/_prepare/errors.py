"""What `prepare` and prepared models raise."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Finding:
    """One result of the check that `prepare` makes, with the fields of `graphstep check --json`."""

    rule: str
    severity: str
    evidence: str
    message: str
    fix: str
    module: str
    file: str | None
    line: int | None
    stack: list[dict[str, Any]]

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Finding":
        return Finding(**{name: fields[name] for name in Finding.__dataclass_fields__})


class CaptureError(RuntimeError):
    """The model cannot be captured. `capture` is a file for `graphstep FILE`, if one could be written."""

    def __init__(self, message: str, findings: Sequence[Finding] = (), capture: Path | None = None) -> None:
        super().__init__(message)
        self.findings = list(findings)
        self.capture = capture


class MismatchError(ValueError):
    """A call, or the model, is not as it was prepared. Nothing has run."""
