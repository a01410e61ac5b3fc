"""Finding in the program's source where a variable was given a value."""

import ast
import functools
import re
from collections.abc import Iterator

from graphstep._frames import Frame, owner_of
from graphstep._source import function_at, lines_of, nodes_in, parse_file

_ADDING_METHODS = {"append", "appendleft", "extend", "insert", "add", "put", "update", "setdefault"}


def variable_in(name: str) -> str:
    """The name `runner.outputs[3]` is assigned as `outputs`."""
    return re.sub(r"\[.*?\]", "", name).rpartition(".")[2]


def statement_end(file: str, line: int) -> int:
    """The last line of the `with` statement around `line`. Without source, the end of any file."""
    tree = parse_file(file)
    blocks = (
        [node for node in ast.walk(tree) if isinstance(node, ast.With) and line in lines_of(node)]
        if tree
        else []
    )
    return lines_of(max(blocks, key=lambda block: block.lineno))[-1] if blocks else 2**31


def last_name(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript) or (isinstance(node, ast.Attribute) and node.attr == "data"):
        node = node.value
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def stores_of(frame: Frame, variable: str) -> Iterator[tuple[ast.stmt, ast.AST | None]]:
    """The statements of the frame's function that assign the variable or add to it, each with its loop."""
    scope = (function_at(frame) or parse_file(frame.file)) if owner_of(frame.file) == "user" else None
    for node, loop in nodes_in(scope) if scope else ():
        is_simple = isinstance(node, ast.stmt) and not hasattr(node, "body")
        for part in (
            ast.walk(node.target if isinstance(node, ast.For) else node)
            if is_simple or isinstance(node, ast.For)
            else ()
        ):
            adds = isinstance(part, ast.Attribute) and part.attr in _ADDING_METHODS
            target = part.value if isinstance(part, ast.Attribute) and adds else part
            clears = variable == "grad" and last_name(part) == "zero_grad"
            if clears or (
                (adds or isinstance(getattr(part, "ctx", None), ast.Store)) and last_name(target) == variable
            ):
                assert isinstance(node, ast.stmt)
                yield node, loop
                break


@functools.lru_cache(maxsize=4096)
def storing_line(frame: Frame, variable: str, after: bool) -> int:
    """The store that runs next after the frame's line, or last before it; 0 if there is none."""
    stores = list(stores_of(frame, variable))
    ends = [node.lineno if isinstance(node, ast.For) else lines_of(node)[-1] for node, _ in stores]
    later = [store for store, end in zip(stores, ends, strict=True) if end >= frame.line]
    earlier = [store for store in stores if store not in later]
    # In a loop, what stands on the other side of the line runs next too.
    around = [
        store for store in (earlier if after else later) if store[1] and frame.line in lines_of(store[1])
    ]
    in_loop = [store for store in earlier if store[1] and frame.line in lines_of(store[1])]
    found = (later + around)[:1] if after else (in_loop or around or earlier)[-1:]
    return found[0][0].lineno if found else 0


def stack_of_assignment(name: str, frames: list[Frame], after: bool) -> list[Frame]:
    """`frames`, cut at the innermost function that assigns `name` and moved to that line, if any does."""
    for depth in reversed(range(len(frames))):
        if name and (line := storing_line(frames[depth], variable_in(name), after)):
            return [*frames[:depth], frames[depth]._replace(line=line)]
    return frames


@functools.lru_cache(maxsize=4096)
def may_hold_earlier_result(replay: Frame, variable: str) -> bool:
    """Whether the variable can have been given what the replay on that line made, to keep it.

    It has not if it is set before the replay in each call, or looked up along with the graph.
    """
    stores = list(stores_of(replay, variable))
    if not stores:
        return replay.function == "<module>" or not (tree := parse_file(replay.file)) or not tree.body
    return any(
        (lines_of(node)[-1] >= replay.line or (loop is not None and replay.line in lines_of(loop)))
        and not _is_lookup(node)
        for node, loop in stores
    )


def _is_lookup(node: ast.stmt) -> bool:
    """`graph, x, y = graphs[size]`, `y = outputs[size]`, or a loop over such."""
    if not isinstance(node, ast.Assign):
        return isinstance(node, ast.For)
    is_chosen = isinstance(node.value, ast.Subscript) and not isinstance(node.value.slice, ast.Constant)
    return is_chosen or (
        isinstance(node.targets[0], ast.Tuple) and isinstance(node.value, ast.Subscript | ast.Attribute)
    )
