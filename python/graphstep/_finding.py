"""A finding, as the Python API gives it."""

from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["replayable", "not-replayable", "not-checked", "failed"]


@dataclass(frozen=True)
class Finding:
    """One result of a check, with the fields of `graphstep check --json`."""

    rule: str
    severity: str
    evidence: str
    message: str
    fix: str
    module: str
    file: str | None
    line: int | None
    stack: list[dict[str, Any]] = field(repr=False)
    related: list[dict[str, Any]] = field(default_factory=list, repr=False)
    replay: int | None = None
    accepted: str | None = None

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Finding":
        return Finding(**{name: fields[name] for name in Finding.__dataclass_fields__})
