"""Errors on their way from Python to the engine."""

import traceback
from dataclasses import dataclass

from graphstep._frames import Frame

# The attribute of an exception that holds the id of the capture which it has ended.
FAILED_CAPTURE = "_graphstep_failed_capture"


class InputError(Exception):
    """A mistake in how the model or its inputs were given. The message names the cause."""


@dataclass
class Raised:
    """An exception of the model's own."""

    type: str
    message: str
    stack: list[Frame]

    @staticmethod
    def of(error: BaseException) -> "Raised":
        stack = [
            Frame(frame.f_code.co_filename, line or 0, frame.f_code.co_name)
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        return Raised(type(error).__name__, text_of(error), stack)


def text_of(error: BaseException) -> str:
    try:
        return str(error).encode(errors="replace").decode()
    except Exception:
        return "(its text could not be made)"
