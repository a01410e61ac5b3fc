"""Saying, before each replay, whether what the captured call read is still as it was."""

import reprlib
from collections.abc import Callable
from typing import Any

from graphstep import _native
from graphstep._compat.settings import setting_getters
from graphstep._guards.reads import ABSENT, Read, contents_of
from graphstep._slots import PLAIN_TYPES


class Guards:
    def __init__(self, reads: list[Read], is_harmless: Callable[[Read, Any], bool]) -> None:
        """The values count as they are now. `is_harmless` is asked about a read whose value has changed."""
        self._reads = [*reads, *(Read(*getter) for getter in setting_getters())]
        self._is_harmless = is_harmless
        for read in self._reads:
            read.value = read.again()
        entries = [(read.function, read.arguments, read.value, read.table) for read in self._reads]
        self._native = _native.Guards(entries, ABSENT)

    def failure(self) -> str | None:
        """What has changed, as a clause."""
        for index in self._native.changed():
            read = self._reads[index]
            now = read.again()
            if not self._is_harmless(read, now):
                return _change_text(read, now)
            read.value = now
            self._native.expect(index, now)
        return None


def _change_text(read: Read, now: Any) -> str:
    if read.name.rpartition(".")[2] == "training" and type(now) is bool:
        name = read.name.rpartition(".")[0] or "the model"
        modes = ("training", "eval") if now else ("eval", "training")
        return f"{name} is in {modes[0]} mode, but was prepared in {modes[1]} mode"
    if read.name.endswith("_hooks"):
        return f"a hook has been added to or removed from {read.name.removeprefix('the length of ')}"
    if read.function in (tuple, contents_of):
        return f"the contents of {read.name} have changed"
    if all(type(value) in PLAIN_TYPES or value is ABSENT for value in (read.value, now)):
        then = reprlib.repr(read.value)
        return f"{read.name} is {reprlib.repr(now)}, but was {then} when the model was prepared"
    return f"{read.name} has been replaced since the model was prepared"
