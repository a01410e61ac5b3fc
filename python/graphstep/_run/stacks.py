"""Python stacks of the running program."""

import os
import sys
import traceback
from collections.abc import Iterable, Sequence
from types import FrameType
from typing import Any

from graphstep._frames import Frame, is_own_code, owner_of


def stack_from(frames: Iterable[Frame]) -> list[dict[str, Any]]:
    """For JSON. Both are outermost first."""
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


def own_place_in(frames: Sequence[Frame]) -> Frame:
    """As `place_in`, but outside installed libraries if any frame is."""
    return place_in([frame for frame in frames if is_own_code(frame.file)] or frames)


def short(place: Frame) -> str:
    return f"{os.path.basename(place.file)}:{place.line}"
