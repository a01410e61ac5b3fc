"""Findings that come up while the program runs, on their way to the command."""

import contextlib
import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from types import FrameType
from typing import Any

from graphstep._errors import text_of
from graphstep._frames import Frame, owner_of
from graphstep._run import events

Stack = list[dict[str, Any]]
_REPORTED = "_graphstep_reported"


def stack_from(frames: Iterable[Frame]) -> Stack:
    """Both outermost first."""
    return [
        frame._asdict() | {"library": owner_of(frame.file) != "user"}
        for frame in frames
        if owner_of(frame.file) != "graphstep"
    ]


def frames_of(innermost: FrameType) -> list[Frame]:
    """Outermost first."""
    frames = traceback.walk_stack(innermost)
    return [Frame(frame.f_code.co_filename, line or 0, frame.f_code.co_name) for frame, line in frames][::-1]


def current_frames() -> list[Frame]:
    return frames_of(sys._getframe(1))


def place_in(frames: Sequence[Frame]) -> Frame:
    """The innermost frame of the user's."""
    return next((frame for frame in reversed(frames) if owner_of(frame.file) == "user"), Frame("", 0, ""))


def short(place: Frame) -> str:
    return f"{os.path.basename(place.file)}:{place.line}"


def report(
    rule: str,
    message: str,
    fix: str,
    stack: Stack,
    *,
    severity: str = "error",
    capture: events.CaptureFile | None = None,
    op: int = -1,
    consequences: Sequence[tuple[Frame, str]] = (),
    is_echo: bool = False,
) -> None:
    """An echo counts only if the run has no other error."""
    finding = {"rule": rule, "severity": severity, "message": message, "fix": fix, "stack": stack, "op": op}
    finding["consequences"] = [
        {"file": place.file, "line": place.line, "message": text} for place, text in consequences
    ]
    events.tell("echo" if is_echo else "finding", finding=finding, id=capture.id if capture else "")


def mark_reported(error: BaseException) -> None:
    """A capture has this error as a finding already."""
    vars(error)[_REPORTED] = True


def is_reported(error: BaseException) -> bool:
    return _REPORTED in vars(error)


@contextlib.contextmanager
def leaving_the_program_alone(what: str, severity: str = "error") -> Iterator[None]:
    """For graphstep's own work: if that fails, the report says so and the program goes on."""
    try:
        yield
    except Exception as error:
        message = f"graphstep could not {what}: {text_of(error) or type(error).__name__}"
        report("not-recorded", message, "", stack_from(current_frames()), severity=severity)
