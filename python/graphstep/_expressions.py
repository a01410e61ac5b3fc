"""Evaluating what the user types into the console, a watch, a breakpoint's condition or a what-if.

The names in a capture are only ever keys of a dict here, so nothing from a file runs.
"""

import ast
import builtins
import contextlib
import functools
import math
from typing import Any

import torch

from graphstep._errors import InputError, text_of

_LONGEST_TEXT = 20_000
_PROVIDED = {"torch": torch, "F": torch.nn.functional, "math": math, "nan": math.nan, "inf": math.inf}


def _parse(expression: str) -> ast.Expression:
    try:
        return ast.parse(expression.strip(), "<console>", "eval")
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"this is no Python expression: {getattr(error, 'msg', error)}") from None


def _spellings(node: ast.AST) -> list[str]:
    """How a capture may name what the node reaches: `layers[0].weight` is also "layers.0.weight"."""
    match node:
        case ast.Name(id=name):
            return [name]
        case ast.Attribute(value=owner, attr=name):
            return [f"{start}.{name}" for start in _spellings(owner)]
        case ast.Subscript(value=owner, slice=ast.Constant(value=int() | str() as key)):
            return [
                name for start in _spellings(owner)[:8] for name in (f"{start}[{key!r}]", f"{start}.{key}")
            ]
    return []


def _paths(node: ast.AST) -> list[list[str]]:
    """For each chain of attributes and items, its spellings and then those of its shorter beginnings."""
    if not _spellings(node):
        return [path for child in ast.iter_child_nodes(node) for path in _paths(child)]
    names = _spellings(node)
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
        names += _spellings(node)
    return [names]


def _own_names(tree: ast.AST) -> set[str]:
    """Those of its comprehensions and lambdas."""
    return {
        node.id if isinstance(node, ast.Name) else node.arg
        for node in ast.walk(tree)
        if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    }


def _is_provided(tree: ast.AST, name: str) -> bool:
    """A builtin's name, such as `input` or `max`, stands for a tensor unless it is called or is a type's."""
    is_called = any(
        isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name
        for node in ast.walk(tree)
    )
    return name in _PROVIDED or is_called or isinstance(getattr(builtins, name, None), type)


@functools.lru_cache(maxsize=64)
def names_in(expression: str) -> list[list[str]]:
    """As `ExpressionEvaluator::names_in`."""
    tree = _parse(expression)
    own = _own_names(tree)
    return [path for path in _paths(tree) if path[-1] not in own and not _is_provided(tree, path[-1])]


class _TensorNames(ast.NodeTransformer):
    """Turns each path that names a tensor into a variable."""

    def __init__(self, tensors: dict[str, torch.Tensor]) -> None:
        self._tensors = tensors
        self.variables: dict[str, Any] = dict(_PROVIDED)

    def visit(self, node: ast.AST) -> Any:
        name = next((name for name in _spellings(node) if name in self._tensors), None)
        if name is None:
            return self.generic_visit(node)
        variable = name if name.isidentifier() else f"_tensor_{len(self.variables)}"
        self.variables[variable] = self._tensors[name]
        return ast.copy_location(ast.Name(variable, getattr(node, "ctx", ast.Load())), node)


def _is_true(value: Any) -> bool:
    # A sparse tensor or an array has no truth, and needs none unless it is a condition.
    with contextlib.suppress(RuntimeError, ValueError):
        return bool(value.any() if isinstance(value, torch.Tensor) else value)
    return False


def evaluate(expression: str, tensors: dict[str, torch.Tensor]) -> tuple[str, torch.Tensor | None, bool]:
    """Returns an `ExpressionValue`. Random numbers are the same each time, as a what-if needs."""
    names = _TensorNames(tensors)
    tree = names.visit(_parse(expression))
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            value = eval(compile(tree, "<console>", "eval"), names.variables)
        text = repr(value)
        if isinstance(value, bool | int | float | complex):
            value = torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
    except (Exception, SystemExit) as error:
        raise InputError(f"{type(error).__name__}: {text_of(error)}") from None
    shown = text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
    return shown, value if isinstance(value, torch.Tensor) else None, _is_true(value)
