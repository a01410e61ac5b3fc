"""The Python values that compiled code depends on. Its bytecode reads none, but Dynamo's guards do."""

import ast
import contextlib
import functools
from types import FrameType
from typing import Any

from graphstep._compat import compiler
from graphstep._guards.reads import CONTAINERS, Reads
from graphstep._slots import PLAIN_TYPES


@functools.lru_cache(maxsize=100_000)
def _parsed(expression: str) -> ast.expr | None:
    try:
        return ast.parse(expression, mode="eval").body
    except SyntaxError:
        return None


class GuardedValues:
    """`variables` has the sources of the frame's arguments."""

    def __init__(self, reads: Reads, frame: FrameType, variables: dict[str, int]) -> None:
        self._reads, self._frame, self._variables = reads, frame, variables
        self._locals = frame.f_locals

    def sources(self) -> dict[int | None, int]:
        """Notes the reads. Returns the sources of the plain values among them, by line where known."""
        found: dict[int | None, int] = {}
        for expression, line in compiler.guarded_expressions(self._frame).items():
            with contextlib.suppress(LookupError, AttributeError, TypeError, ValueError):
                value, sources = self._evaluate(_parsed(expression))
                if issubclass(type(value), CONTAINERS):
                    self._reads.length(value)
                found[line] = found.get(line, 0) | (sources if type(value) in PLAIN_TYPES else 0)
        return found

    def _evaluate(self, node: ast.expr | None) -> tuple[Any, int]:
        match node:
            case ast.Subscript(ast.Name("L"), ast.Constant(str(name))):
                return self._locals[name], self._variables.get(name, 0)
            case ast.Subscript(ast.Name("G"), ast.Constant(str(name))):
                table = self._frame.f_globals
                self._reads.add_existing(
                    table[name],
                    getattr(table[name], "__name__", name) if name.startswith("__import_") else name,
                )
                return table[name], self._reads.global_variable(table, name)
            case ast.Subscript(container, ast.Constant(key)):
                value, sources = self._evaluate(container)
                return value[key], self._reads.item(value, key) | (sources if type(value) is tuple else 0)
            case ast.Attribute(owner, "cell_contents"):
                cell, _ = self._evaluate(owner)
                return cell.cell_contents, self._reads.cell(cell, self._reads.name_of(cell))
            case ast.Attribute(owner, name):
                value, _ = self._evaluate(owner)
                return getattr(value, name), self._reads.attribute(value, name)
            case ast.Call(ast.Name("type"), [argument]):
                return type(self._evaluate(argument)[0]), 0
            case ast.Call(ast.Attribute(ast.Name("dict"), "__getitem__"), [container, ast.Constant(key)]):
                value, _ = self._evaluate(container)
                return dict.__getitem__(value, key), self._reads.item(value, key)
        raise LookupError
