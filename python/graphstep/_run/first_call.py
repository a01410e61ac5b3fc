"""Telling from the source what code that sets something up on its first call would do on its second."""

import ast

from graphstep._frames import Frame
from graphstep._guards.places import Place
from graphstep._run.assignments import last_name
from graphstep._source import function_at, lines_of, nodes_in, parse_file


def _nodes_around(frame: Frame) -> list[ast.AST]:
    scope = function_at(frame) or parse_file(frame.file)
    return [scope, *(node for node, _ in nodes_in(scope))] if scope else []


def _lines(block: list[ast.stmt]) -> range:
    return range(block[0].lineno, lines_of(block[-1])[-1] + 1) if block else range(0)


def _branch_around(nodes: list[ast.AST], line: int) -> range:
    """The innermost block with that line that runs only under a condition, or no lines."""
    blocks = [node.body for node in nodes if isinstance(node, ast.If | ast.ExceptHandler)]
    blocks += [node.orelse for node in nodes if isinstance(node, ast.If)]
    return min((lines for lines in map(_lines, blocks) if line in lines), key=len, default=range(0))


def end_of_set_up(branch: Place, write: Place) -> int:
    """The last line that a flag keeps from running again. 0 if the flag rather chooses between two ways."""
    frame = Frame(*branch.stack()[-1])
    nodes = _nodes_around(frame)
    test = next(
        (node for node in nodes if isinstance(node, ast.If) and frame.line in lines_of(node.test)), None
    )
    if test is None or test.orelse:
        return 0
    returns_early = isinstance(test.body[0], ast.Return)
    last = lines_of(nodes[0] if returns_early else test)[-1]
    flag_lines = [line for file, line, _ in write.stack() if file == frame.file]
    # `self.first = False` may also follow the block.
    is_set_for_good = any(
        isinstance(node, ast.Assign) and node.lineno in flag_lines and isinstance(node.value, ast.Constant)
        for node in nodes
    )
    return last if is_set_for_good or any(frame.line < line <= last for line in flag_lines) else 0


def lines_that_make(store: Frame) -> tuple[int, int]:
    """The first and last line of the code that makes what is stored there."""
    nodes = _nodes_around(store)
    if branch := _branch_around(nodes, store.line):
        return branch[0], branch[-1]
    returns = [node.lineno for node in nodes if isinstance(node, ast.Return) and node.lineno < store.line]
    return max(returns, default=store.line - 1) + 1, store.line


def _mentions(node: ast.AST, variable: str) -> bool:
    return any(last_name(part) == variable for part in ast.walk(node))


def _keeps_what_is_there(value: ast.expr, variable: str) -> bool:
    """`self.table = build() if self.table is None else self.table`"""
    choices = [value.body, value.orelse] if isinstance(value, ast.IfExp) else getattr(value, "values", [])
    return any(last_name(choice) == variable for choice in choices)


def _other_ways(nodes: list[ast.AST], line: int) -> list[range]:
    """The branches that run when the one with that line does not."""
    tests = [node for node in nodes if isinstance(node, ast.If) and line in lines_of(node)]
    return [_lines(test.body if line in _lines(test.orelse) else test.orelse) for test in tests]


def is_cleared_by_later_calls(store: Frame, variable: str) -> bool:
    nodes = _nodes_around(store)
    return any(
        isinstance(node, ast.Attribute)
        and node.attr in ("zero_", "fill_")
        and last_name(node.value) == variable
        and any(node.lineno in way for way in _other_ways(nodes, store.line))
        for node in nodes
    )


def is_carried_on(store: Frame, variable: str) -> bool:
    """Whether a second call would compute the variable from its value, or replace it after using it."""
    nodes = _nodes_around(store)
    first_time = _branch_around(nodes, store.line)
    other_ways = _other_ways(nodes, store.line)
    has_returned = any(isinstance(node, ast.Return) and node.lineno < store.line for node in nodes)
    for node in nodes:
        if getattr(node, "lineno", 0) in first_time:
            continue
        if isinstance(node, ast.AugAssign) and last_name(node.target) == variable:
            if any(node.lineno in way for way in other_ways):
                return True
        elif (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Attribute)
            and node.func.attr.endswith("_")
        ):
            if last_name(node.func.value) == variable and any(node.lineno in way for way in other_ways):
                return node.func.attr not in ("zero_", "fill_", "resize_")
        elif isinstance(node, ast.Assign) and any(_mentions(target, variable) for target in node.targets):
            is_whole = not any(
                isinstance(target, ast.Subscript) for target in node.targets
            ) or store.line in lines_of(node)
            always_runs = not has_returned and not _branch_around(nodes, node.lineno)
            if (is_whole and always_runs and not _keeps_what_is_there(node.value, variable)) or (
                _mentions(node.value, variable) and any(node.lineno in way for way in other_ways)
            ):
                return True
    return False
