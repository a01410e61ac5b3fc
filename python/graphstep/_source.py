"""Reading the user's source to see what a value read on one line goes on to decide."""

import ast
import functools
import linecache
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from graphstep._frames import Frame

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_LOGGING = re.compile(
    r"print|breakpoint|\w*pdb\.set_trace|warnings\.warn|[\w.]*log\w*\.(debug|info|warning|error)",
    re.IGNORECASE,
)
_LOOPS = (ast.For, ast.While)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Lines(NamedTuple):
    file: str
    first: int
    last: int


class Control(NamedTuple):
    """An `if` or a loop, and the lines whose running it decides."""

    line: int
    function: str
    governs: Lines
    is_loop: bool
    body: Lines


@dataclass
class Influence:
    uses: list[Lines] = field(default_factory=list)
    controls: list[Control] = field(default_factory=list)


@functools.lru_cache(maxsize=64)
def parse_file(file: str) -> ast.Module | None:
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError, RecursionError):
        return None


def lines_of(node: ast.AST) -> range:
    return range(getattr(node, "lineno", 0), (getattr(node, "end_lineno", None) or 0) + 1)


def function_at(frame: Frame) -> ast.AST | None:
    tree = parse_file(frame.file)
    around = (
        [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS) and frame.line in lines_of(node)]
        if tree
        else []
    )
    named = [node for node in around if getattr(node, "name", "<lambda>") == frame.function]
    return max(named or around, key=lambda node: node.lineno, default=None)


def nodes_in(node: ast.AST, loop: ast.AST | None = None) -> Iterator[tuple[ast.AST, ast.AST | None]]:
    """A function's nodes in source order, each with the loop around it."""
    for child in ast.iter_child_nodes(node):
        yield child, loop
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from nodes_in(child, child if isinstance(child, _LOOPS) else loop)


def _names(node: ast.AST, context: type) -> set[str]:
    """Variables and attributes that are loaded, or stored to. An item stands for its container."""
    found = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Name | ast.Attribute | ast.Subscript) and isinstance(part.ctx, context):
            found.add(ast.unparse(part.value if isinstance(part, ast.Subscript) else part))
    return found


def _conditions(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.If | ast.While | ast.IfExp):
        return [node.test]
    if isinstance(node, ast.For):
        return [node.iter]
    if isinstance(node, ast.Match):
        return [node.subject]
    if isinstance(node, _COMPREHENSIONS):
        return [part for clause in node.generators for part in (clause.iter, *clause.ifs)]
    return []


def _control(node: ast.AST, loop: ast.AST | None, function: ast.AST, file: str) -> Control:
    exits = {
        type(part) for part, inner in nodes_in(node, loop) if inner is loop or isinstance(part, ast.Return)
    }
    reach = lines_of(node)
    is_loop = isinstance(node, _LOOPS + _COMPREHENSIONS)
    if loop and not is_loop and exits & {ast.Break, ast.Continue, ast.Return}:
        reach = lines_of(loop)
        is_loop = bool(exits & {ast.Break, ast.Return})
    last = lines_of(function)[-1] if ast.Return in exits else reach[-1]
    repeated = node if isinstance(node, _LOOPS) else loop if is_loop else None
    body = Lines(file, repeated.body[0].lineno if isinstance(repeated, _LOOPS) else reach[0], reach[-1])
    name = getattr(function, "name", "<lambda>")
    return Control(lines_of(node)[0], name, Lines(file, reach[0], last), is_loop, body)


def _is_read(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr in ("item", "tolist")


def _follow(frame: Frame, function: ast.AST, opaque_lines: Collection[int], influence: Influence) -> bool:
    """Adds what depends on the frame's line within its function, and says whether the result does."""
    carriers: set[str] = set()
    returned = isinstance(function, ast.Lambda)

    def depends(node: ast.AST) -> bool:
        return frame.line in lines_of(node) or bool(carriers & _names(node, ast.Load))

    def decides(node: ast.AST, condition: ast.expr) -> bool:
        """In `x.item() if self.training else 0`, the line's read is not the condition's."""
        is_plain = not any(
            isinstance(part, ast.Call | ast.Compare | ast.Subscript) for part in ast.walk(condition)
        )
        if is_plain and any(_is_read(part) and frame.line in lines_of(part) for part in ast.walk(node)):
            return bool(carriers & _names(condition, ast.Load))
        return depends(condition)

    # Twice, since in a loop or a later call a value reaches the lines above it.
    for node, loop in [*nodes_in(function)] * 2:
        is_simple = (
            isinstance(node, ast.stmt) and not hasattr(node, "body") and not isinstance(node, ast.Match)
        )
        if any(decides(node, condition) for condition in _conditions(node)):
            control = _control(node, loop, function, frame.file)
            if control not in influence.controls:
                influence.controls.append(control)
            for part, _ in nodes_in(node):
                if isinstance(part, ast.Assign | ast.AugAssign) and part.lineno not in opaque_lines:
                    carriers |= _names(part, ast.Store)
            if isinstance(node, ast.For):
                carriers |= _names(node.target, ast.Store)
        elif is_simple and depends(node):
            influence.uses.append(Lines(frame.file, lines_of(node)[0], lines_of(node)[-1]))
            if frame.line in lines_of(node) or not any(line in opaque_lines for line in lines_of(node)):
                carriers |= _names(node, ast.Store)
                returned |= isinstance(node, ast.Return)
    return returned


def influence_of(stack: list[Frame], lines_with_ops: dict[str, set[int]]) -> Influence:
    """Follows the value made on the innermost line of `stack` through assignments and returns.

    A line in `lines_with_ops` uses the value but does not pass it on: what it assigns is a tensor.
    """
    influence = Influence()
    for frame in reversed(stack):
        influence.uses.append(Lines(frame.file, frame.line, frame.line))
        function = function_at(frame)
        if function is None:
            break
        is_comprehension = frame.function.startswith("<") and frame.function != "<lambda>"
        if (
            not _follow(frame, function, lines_with_ops.get(frame.file, ()), influence)
            and not is_comprehension
        ):
            break
    return influence


def assignment_line(frame: Frame, variable: str) -> int:
    """The first line at or after the frame's on which its function assigns `variable`, or 0."""
    function = function_at(frame)
    for node, _ in nodes_in(function) if function else ():
        if not isinstance(node, ast.Assign | ast.AnnAssign) or lines_of(node)[-1] < frame.line:
            continue
        if any(name.rpartition(".")[2] == variable for name in _names(node, ast.Store)):
            return node.lineno
    return 0


def only_logs(file: str, line: int) -> bool:
    """Whether the line is the condition of an `if` that only prints, logs or stops in a debugger."""

    def logs(statement: ast.stmt) -> bool:
        call = statement.value if isinstance(statement, ast.Expr) else None
        return isinstance(call, ast.Call) and _LOGGING.fullmatch(ast.unparse(call.func)) is not None

    tree = parse_file(file)
    return any(
        isinstance(node, ast.If) and line in lines_of(node.test) and all(map(logs, node.body + node.orelse))
        for node in (ast.walk(tree) if tree else ())
    )
