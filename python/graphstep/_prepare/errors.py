"""What `prepare` and prepared models raise."""

from collections.abc import Sequence
from pathlib import Path

from graphstep._finding import Finding


class CaptureError(RuntimeError):
    """The model cannot be captured. `capture` is a file for `graphstep FILE`, if one could be written."""

    def __init__(self, message: str, findings: Sequence[Finding] = (), capture: Path | None = None) -> None:
        super().__init__(message)
        self.findings = list(findings)
        self.capture = capture


class MismatchError(ValueError):
    """A call, or the model, is not as it was prepared. Nothing has run."""
