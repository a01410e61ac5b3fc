"""Where in a call its values were used."""

import functools
import operator
from collections.abc import Callable
from types import CodeType
from typing import NamedTuple

from graphstep import _native


class Place(NamedTuple):
    """A line of the call, and the recorder's op count and module call when it ran."""

    caller: "Place | None"
    code: CodeType
    line: int
    position: tuple[int, int]

    def stack(self) -> list[tuple[str, int, str]]:
        outer = self.caller.stack() if self.caller else []
        return [*outer, (self.code.co_filename, self.line, self.code.co_name)]


class Places:
    """The lines that each source has reached, in order."""

    def __init__(self) -> None:
        self._lines: dict[tuple[int, int], tuple[int, Place]] = {}

    def add(self, sources: int, here: Callable[[], Place]) -> None:
        # A replay on a CPU calls a custom op's kernel again, and its results are compared.
        if sources and (not _native.inside_custom_op() or _native.recording_on_gpu()):
            place = here()
            earlier, first = self._lines.get((id(place.code), place.line), (0, place))
            self._lines[id(place.code), place.line] = earlier | sources, first

    def sources(self) -> int:
        return functools.reduce(operator.or_, (sources for sources, _ in self._lines.values()), 0)

    def of(self, bit: int) -> list[Place]:
        return [place for sources, place in self._lines.values() if sources & bit]
