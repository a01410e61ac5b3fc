"""Guards the Python values that steered a capture, and logs those that have changed before a replay."""

import ast
import enum
import functools
import hashlib
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from graphstep import _native
from graphstep._frames import Frame, owner_of
from graphstep._guards.reads import ABSENT, is_tensor
from graphstep._run import log, stacks
from graphstep._run.assignments import last_name, stores_of, variable_in
from graphstep._run.capture_reads import is_torch_function, local_value, plain_items_of_local
from graphstep._run.rereading import Getter
from graphstep._slots import PLAIN_TYPES
from graphstep._source import function_at, lines_of, nodes_in, parse_file

RESTORING_NAME = re.compile(
    r"reset|clear|restore|exit|leave|pop|release|unset|^(end|stop|finish)", re.IGNORECASE
)
_LONGEST_TEXT = 60
# Other strings could be secrets.
_PLAIN_WORDS = re.compile(r"[a-z_ -]{0,20}\d{0,2}", re.IGNORECASE)


def _digest(text: str | bytes) -> str:
    return hashlib.sha256(text.encode(errors="replace") if isinstance(text, str) else text).hexdigest()[:8]


def text_of_value(value: Any) -> str:
    """Equal for equal values. Empty but for plain ones, PyTorch's functions and generators, and tuples."""
    kind, numpy = type(value), sys.modules.get("numpy")
    if kind is bytes or (kind is str and not _PLAIN_WORDS.fullmatch(value)):
        return f"<text {_digest(value)}>"
    if kind in PLAIN_TYPES or value is ABSENT:
        return repr(value)
    if issubclass(kind, enum.Enum):
        return f"{kind.__name__}.{value.name}"
    if kind is range or (kind is slice and text_of_value((value.start, value.stop, value.step))):
        return repr(value)
    if kind is torch.Generator and value.device.type == "cuda":
        return f"<generator {_digest(str(id(value)))}>"
    if is_torch_function(value):
        return str(value.__name__)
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
    getter: Getter
    text: str
    is_mode: bool = False
    value: Any = None
    # The text that it had, if the captured code has advanced it.
    before_capture: str = ""
    # The text of what the captured code takes while the value is not set.
    default: str = ""


class PythonValues:
    __slots__ = ("_captured", "_graph", "_guards", "_values")

    def __init__(self, graph: int, values: list[WatchedValue]) -> None:
        self._graph, self._values = graph, values
        for watched in values:
            watched.value = watched.getter.read()
        self._captured = [watched.value for watched in values]
        entries = [(*watched.getter[:2], watched.value, watched.getter.table) for watched in values]
        self._guards = _native.Guards(entries, ABSENT)

    def __bool__(self) -> bool:
        return bool(self._values)

    def log_changes(self, is_restored: Callable[[WatchedValue], bool] | None = None) -> None:
        for index in _native.call_unlogged(self._guards.changed):
            watched, captured = self._values[index], self._captured[index]
            if is_restored and watched.before_capture:
                continue
            now = _native.call_unlogged(watched.getter.read)
            text = watched.default if now is ABSENT and watched.default else text_of_value(now)
            is_variable = watched.name.isidentifier()
            # A function that has returned has no variables, and a name may be used again for something else.
            is_gone = now is ABSENT and watched.getter.function in (local_value, plain_items_of_local, len)
            if text and (is_gone or (is_variable and not _is_alike(watched.value, now))):
                continue
            if not text and watched.value is None and not is_variable:
                text = f"a {type(now).__name__}"
            elif text:
                watched.value = now
                self._guards.expect(index, now)
            if text and text == watched.before_capture and not _is_reset_for_each_replay(watched.name):
                continue
            if is_variable and _is_live_size(watched.name, captured, now):
                text = text_of_value(captured)
            if text and text != watched.text:
                watched.text = text
                restored = is_restored is not None and is_restored(watched)
                log.current().value_changed(self._graph, watched.variable, text, restored)


def _is_reset_for_each_replay(name: str) -> bool:
    """Whether the loop around this replay, or a function that it calls on the way, puts the value back."""
    for frame in reversed([frame for frame in stacks.current_frames() if owner_of(frame.file) == "user"]):
        scope = function_at(frame) or parse_file(frame.file)
        nodes = [node for node, _ in nodes_in(scope)] if scope else []
        loops = [
            lines_of(node)
            for node in nodes
            if isinstance(node, ast.For | ast.While) and frame.line in lines_of(node)
        ]
        lines = min(loops, key=len, default=range(0 if frame.function == "<module>" else frame.line + 1))
        resets = [
            node.lineno
            for node in nodes
            if isinstance(node, ast.Call) and RESTORING_NAME.search(last_name(node.func))
        ]
        if any(
            line in lines
            for line in [*resets, *(node.lineno for node, _ in stores_of(frame, variable_in(name)))]
        ):
            return True
        if loops:
            break
    return False


def _is_live_size(name: str, captured: Any, now: Any) -> bool:
    """Whether the variable that held the padded size is now used to slice the padding away."""
    is_smaller = type(captured) is int and type(now) is int and 0 < now < captured
    return is_smaller and name in _slice_ends(stacks.place_in(stacks.current_frames()))


@functools.lru_cache(maxsize=256)
def _slice_ends(place: Frame) -> set[str]:
    """The variables that end a slice in that function, outside any `with` block."""
    scope = function_at(place) or parse_file(place.file)
    nodes = [node for node, _ in nodes_in(scope)] if scope else []
    in_blocks = {
        line
        for node in nodes
        if isinstance(node, ast.With) and place.line not in lines_of(node)
        for line in lines_of(node)
    }
    return {
        node.upper.id
        for node in nodes
        if isinstance(node, ast.Slice) and isinstance(node.upper, ast.Name) and node.lineno not in in_blocks
    }


def _is_alike(then: Any, now: Any) -> bool:
    return type(then) is type(now) or then is None or now is None or {type(then), type(now)} == {int, float}
