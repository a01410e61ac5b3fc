"""Watches the few lines after a capture, where a program takes back the context that it set for it.

Such a value is set anew for each call, and means nothing to a replay. Any other change is logged as usual.
"""

import ast
import inspect
import sys
from types import FrameType
from typing import Any

from graphstep._frames import Frame
from graphstep._guards import trace_events
from graphstep._run import log
from graphstep._run.assignments import last_name, stores_of, variable_in
from graphstep._run.python_values import RESTORING_NAME, PythonValues, WatchedValue
from graphstep._run.variables import users_frames
from graphstep._source import function_at, lines_of, nodes_in, parse_file

_MOST_LINES, _MOST_CALLS = 8, 20_000
_CLEARED = ("None", "not set", "False", "0", "0.0", "''", "[]")


def _called_names(node: ast.AST) -> set[str]:
    return {ast.unparse(part.func) for part in ast.walk(node) if isinstance(part, ast.Call)}


def _leaves_block(nodes: list[ast.AST], line: int) -> bool:
    return any(
        (isinstance(node, ast.With) and node.lineno <= line < max(node.body[0].lineno, node.lineno + 1))
        or (isinstance(node, ast.Try) and any(line in lines_of(last) for last in node.finalbody))
        for node in nodes
    )


def _undoes_earlier_line(nodes: list[ast.AST], frame: Frame, watched: WatchedValue) -> bool:
    statements = [node for node in nodes if isinstance(node, ast.stmt) and not hasattr(node, "body")]
    called = {name for node in statements if frame.line in lines_of(node) for name in _called_names(node)}
    if any(RESTORING_NAME.search(name.rpartition(".")[2]) for name in called):
        return True
    if watched.text not in _CLEARED:
        return False
    if any(called & _called_names(node) for node in statements if node.lineno < frame.line):
        return True
    # A global's first assignment only defines it.
    earlier = [node for node, _ in stores_of(frame, variable_in(watched.name)) if node.lineno < frame.line]
    if len(earlier) <= (frame.function == "<module>" and watched.name.isidentifier()):
        return False
    return watched.text in ("None", "not set") or _is_default(
        frame, watched, [node.lineno for node in earlier[-1:]]
    )


def _is_default(frame: Frame, watched: WatchedValue, other_lines: list[int]) -> bool:
    """Whether the file also starts the variable off with this value, or the line clears another with None."""
    tree, variable = parse_file(frame.file), variable_in(watched.name)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.keyword) and node.value:
            texts = {ast.unparse(part) for part in ast.walk(node.value) if isinstance(part, ast.expr)}
            names = {node.arg} if isinstance(node, ast.keyword) else set(map(last_name, ast.walk(node)))
            wanted = "None" if frame.line in lines_of(node) else watched.text
            if variable in names and wanted in texts and node.lineno not in other_lines:
                return True
    return False


class AfterCapture:
    """It stands aside for a debugger or a coverage tool."""

    current: "AfterCapture | None" = None

    def __init__(self, values: PythonValues) -> None:
        self._values = values
        self._lines = self._calls = 0
        self.has_replayed = False
        frames = users_frames()
        if not frames or not values or trace_events.current_function() is not None:
            return
        self._note_line(frames[0])
        self._is_leaving = True
        for frame in frames:
            frame.f_trace = self._on_line
        AfterCapture.current = self
        sys.settrace(self._on_call)

    def stop(self) -> None:
        AfterCapture.current = None
        if sys.gettrace() == self._on_call:
            sys.settrace(None)
        for frame in users_frames():
            if frame.f_trace == self._on_line:
                frame.f_trace = None

    def _note_line(self, frame: FrameType) -> None:
        code = frame.f_code
        self._line = Frame(code.co_filename, frame.f_lineno, code.co_name)
        self._is_leaving = code.co_name == "__exit__" or bool(code.co_flags & inspect.CO_GENERATOR)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> None:
        self._calls += 1
        if self._calls > _MOST_CALLS or AfterCapture.current is not self:
            self.stop()

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        if AfterCapture.current is not self or not log.current().is_open():
            frame.f_trace = None
            return None
        with log.best_effort("check the Python values of this capture"):
            self._values.log_changes(self._is_restored)
        self._note_line(frame.f_back or frame if event == "return" else frame)
        self._lines += event == "line"
        if self._lines > _MOST_LINES:
            self.stop()
        return frame.f_trace

    def _is_restored(self, watched: WatchedValue) -> bool:
        scope = function_at(self._line) or parse_file(self._line.file)
        nodes = [node for node, _ in nodes_in(scope)] if scope else []
        if self._is_leaving or _leaves_block(nodes, self._line.line):
            return True
        if watched.is_mode or (self.has_replayed and watched.text != "None"):
            return False
        return _undoes_earlier_line(nodes, self._line, watched)
