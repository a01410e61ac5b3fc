"""Guards the Python values that steered a capture, and logs those that have changed before a replay."""

import enum
import hashlib
import re
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from graphstep import _native
from graphstep._guards.reads import ABSENT, Read, is_tensor
from graphstep._run import log
from graphstep._run.capture_tracer import local_value
from graphstep._slots import PLAIN_TYPES

_LONGEST_TEXT = 60
# Other strings could be secrets.
_PLAIN_WORDS = re.compile(r"[a-z_ -]{0,20}\d{0,2}", re.IGNORECASE)

_variables: dict[tuple[int, str], int] = {}


def variable_id(read: Read) -> int:
    """The same for each capture that reads this place."""
    holder = read.arguments[0] if read.arguments else None
    key = read.arguments[1] if len(read.arguments) > 1 else read.function.__name__
    place = (id(holder), str(key) if type(key) in PLAIN_TYPES and holder is not None else read.name)
    return _variables.setdefault(place if holder is not None else (0, read.name), len(_variables))


def _digest(text: str | bytes) -> str:
    return hashlib.sha256(text.encode(errors="replace") if isinstance(text, str) else text).hexdigest()[:8]


def text_of_value(value: Any) -> str:
    """Equal for equal values. Empty for anything but plain values and tuples of them."""
    kind, numpy = type(value), sys.modules.get("numpy")
    if kind is bytes or (kind is str and not _PLAIN_WORDS.fullmatch(value)):
        return f"<text {_digest(value)}>"
    if kind in PLAIN_TYPES or value is ABSENT:
        return repr(value)
    if issubclass(kind, enum.Enum):
        return f"{kind.__name__}.{value.name}"
    if numpy and issubclass(kind, numpy.number | numpy.bool_):
        return repr(value.item())
    if is_tensor(value) and value.is_cpu and value.dim() == 0:
        return repr(_native.call_unlogged(value.item))
    if kind is tuple and len(value) == 1:
        return text_of_value(value[0])
    if kind in (tuple, frozenset):
        items = list(map(text_of_value, value))
        text = ", ".join(items if kind is tuple else sorted(items)) if all(items) else ""
        return (
            f"<values {_digest(text)}>"
            if len(text) > _LONGEST_TEXT
            else f"[{text}]"
            if text or not items
            else ""
        )
    return ""


@dataclass(slots=True)
class WatchedValue:
    variable: int
    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    table: Any
    text: str
    is_mode: bool
    value: Any = None

    def read(self) -> Any:
        return Read("", self.function, self.arguments).again()


class PythonValues:
    """It holds objects weakly where Python allows that, so that it keeps no model alive."""

    __slots__ = ("_graph", "_guards", "_owners", "_values")

    def __init__(self, graph: int, owners: dict[int, "weakref.ref[Any]"]) -> None:
        self._graph, self._owners = graph, owners
        self._values: list[WatchedValue] = []

    def __bool__(self) -> bool:
        return bool(self._values)

    def add(self, variable: int, read: Read, text: str, is_mode: bool = False) -> None:
        function, arguments, table = read.function, read.arguments, read.table
        if function is dict.get and (owner := self._owners.get(id(table))):
            function, arguments, table = _native.weak_attribute, (owner, arguments[1], ABSENT), None
        elif function is dict.__len__ and type(table).__weakrefoffset__ and type(table).__len__ is function:
            function, arguments, table = len, (weakref.proxy(table),), None
        self._values.append(WatchedValue(variable, read.name, function, arguments, table, text, is_mode))

    def start(self) -> None:
        self._owners = {}
        for watched in self._values:
            watched.value = watched.read()
        entries = [
            (watched.function, watched.arguments, watched.value, watched.table) for watched in self._values
        ]
        self._guards = _native.Guards(entries, ABSENT)

    def log_changes(self, is_restored: Callable[[WatchedValue], bool] | None = None) -> None:
        for index in _native.call_unlogged(self._guards.changed):
            watched = self._values[index]
            now = _native.call_unlogged(watched.read)
            text = text_of_value(now)
            # A function that has returned has no variables, and a name may be used again for something else.
            is_gone = now is ABSENT and watched.function in (local_value, len)
            is_other_kind = watched.name.isidentifier() and not _is_alike(watched.value, now)
            if text and (is_gone or is_other_kind):
                continue
            if not text and watched.value is None and not watched.name.isidentifier():
                text = f"a {type(now).__name__}"
            elif text:
                watched.value = now
                self._guards.expect(index, now)
            if text and text != watched.text:
                watched.text = text
                restored = is_restored is not None and is_restored(watched)
                log.current().value_changed(self._graph, watched.variable, text, restored)


def _is_alike(then: Any, now: Any) -> bool:
    return type(then) is type(now) or then is None or now is None or {type(then), type(now)} == {int, float}
