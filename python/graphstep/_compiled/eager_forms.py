"""For each of Inductor's kernels, the ATen ops that were fused into it, as a Python function.

The function starts from the kernel's own arguments, so a replay can run it in the kernel's place.
"""

import ast
import math
import operator
import re
from typing import Any

import torch

from graphstep._compat.inductor import Buffer

_OPENING = """import torch._inductor.inductor_prims


def eager(arguments):
    def given(index, *layout):
        tensor = arguments[POSITIONS[index]]
        return tensor.as_strided(*layout[:2], tensor.storage_offset() + layout[2]) if layout else tensor

"""
# Keeps one kernel's function from repeating much of the model.
_MOST_OPS = 400
_PLAIN = (bool, int, str, type(None), torch.dtype, torch.layout, torch.memory_format)


class _NoEagerFormError(Exception):
    pass


class _Writer:
    def __init__(
        self, buffers: dict[torch.fx.Node, Buffer], given: dict[str, int], written: set[str]
    ) -> None:
        """`given` has the positions of the buffers that hold their values before the launch."""
        self._buffers, self._given, self._written = buffers, given, written
        self.lines: dict[torch.fx.Node, str] = {}

    def value(self, node: torch.fx.Node) -> str:
        name = f"v_{node.name}"
        if node in self.lines:
            return name
        buffer = self._buffers.get(node)
        changed = _changed_input(node)
        if changed and changed.name not in self._written:
            text = self.value(changed)
        elif changed:
            text = self._call(node, [f"{self.value(changed)}.clone()", *map(self._literal, node.args[1:])])
        elif buffer and buffer.name in self._given:
            text = view_text(self._given[buffer.name], buffer)
        elif node.target is operator.getitem:
            text = f"{self._literal(node.args[0])}[{node.args[1]}]"
        elif _is_repeatable(node.target) and len(self.lines) < _MOST_OPS:
            text = self._call(node, list(map(self._literal, node.args)))
        else:
            raise _NoEagerFormError
        self.lines[node] = f"    {name} = {text}\n"
        return name

    def _call(self, node: torch.fx.Node, arguments: list[str]) -> str:
        keywords = [f"{key}={self._literal(value)}" for key, value in node.kwargs.items()]
        return f"torch.ops.{node.target}({', '.join(arguments + keywords)})"

    def _literal(self, value: Any) -> str:
        if isinstance(value, torch.fx.Node):
            return self.value(value)
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self._literal, value))}]"
        if isinstance(value, float):
            return repr(value) if math.isfinite(value) else f"float('{value}')"
        if isinstance(value, torch.device):
            return f"torch.device({value.type!r})"
        if isinstance(value, _PLAIN):
            return repr(value)
        raise _NoEagerFormError


def _works_in_place(node: torch.fx.Node) -> bool:
    return re.match(r"aten\.\w+[a-z]_\.", str(node.target)) is not None


def _changed_input(node: torch.fx.Node) -> torch.fx.Node | None:
    """The graph's input that this op changes in place, as a cache's update does, if no other op does."""
    first = node.args[0] if _works_in_place(node) else None
    if not isinstance(first, torch.fx.Node) or first.op != "placeholder":
        return None
    return (
        first if sum(_works_in_place(user) and user.args[0] is first for user in first.users) == 1 else None
    )


def _written_positions(source: str, kernel: str) -> set[int]:
    if types := re.search(rf"{kernel} = async_compile.cpp_pybinding\(\[(.*?)\]", source):
        return {position for position, kind in enumerate(types[1].split(",")) if "const" not in kind}
    parameters = re.search(rf"def {kernel}\((.*?)\)", source)
    return {
        position
        for position, name in enumerate(parameters[1].split(",") if parameters else ())
        if "out_ptr" in name
    }


def _is_repeatable(target: Any) -> bool:
    """Inductor's own random ops have no eager form that gives the same numbers."""
    name = str(target)
    is_builtin = name.startswith(("aten.", "prims.")) and hasattr(target, "tags")
    is_random = is_builtin and (torch.Tag.nondeterministic_seeded in target.tags or "inductor_" in name)
    return is_builtin and not is_random and not name.split(".")[1].endswith("_") and "empty" not in name


def view_text(position: int, buffer: Buffer) -> str:
    return f"given({', '.join(map(str, (position, *(buffer.layout or ()))))})"


def _function(
    arguments: list[str | None],
    outputs: set[int],
    earlier: dict[str, str],
    made: set[str],
    buffers: dict[torch.fx.Node, Buffer],
) -> str:
    """`made` are the buffers not yet written. `earlier` gives the buffer whose memory one has taken."""
    given = {name: position for position, name in enumerate(arguments) if name and name not in made}
    written = {name: position for position, name in enumerate(arguments) if name and position in outputs}
    given |= {
        earlier[name]: position for name, position in written.items() if name in earlier and name in made
    }
    wanted = [(node, buffer) for node, buffer in buffers.items() if buffer.name in made]
    wanted += [
        (user, buffer)
        for node, buffer in buffers.items()
        if buffer.name in written
        for user in node.users
        if _changed_input(user) is node
    ]
    writer, results = _Writer(buffers, given, set(written)), {}
    for node, buffer in wanted:
        if buffer.name in written and buffer.name not in results:
            before = dict(writer.lines)
            try:
                results[buffer.name] = f"({view_text(written[buffer.name], buffer)}, {writer.value(node)})"
            except (_NoEagerFormError, RecursionError):
                writer.lines = before
    if not results:
        return ""
    return f"{_OPENING}{''.join(writer.lines.values())}    return [{', '.join(results.values())}]\n"


def by_line(source: str, buffers: dict[torch.fx.Node, Buffer]) -> dict[int, str]:
    """By line of the generated code. A launch is left out if none of its results is the value of an op."""
    functions: dict[int, str] = {}
    earlier: dict[str, str] = {}
    made: set[str] = set()
    lines = source.split("\n")
    statements = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Assign | ast.Expr)]
    for statement in sorted(statements, key=lambda node: node.lineno):
        names = [node.id for node in ast.walk(statement.value) if isinstance(node, ast.Name)]
        first, used = "".join(names[:1]), [name for name in names if name.startswith("buf")]
        if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
            if "# reuse" in lines[statement.lineno - 1]:
                made.add(target.id)
                # One kernel may write the same memory several times, each under a name of its own.
                previous = earlier.get(used[0], "") if used and used[0] in made else "".join(used[:1])
                earlier |= {target.id: previous} if previous else {}
            elif first.startswith("empty_strided"):
                made.add(target.id)
        elif isinstance(call := statement.value, ast.Call) and not first.startswith("assert_"):
            arguments = [argument.id if isinstance(argument, ast.Name) else None for argument in call.args]
            kernel = next((name for name in names if name.startswith(("triton_", "cpp_fused"))), "")
            if kernel and (
                function := _function(arguments, _written_positions(source, kernel), earlier, made, buffers)
            ):
                functions[statement.lineno] = function
            made -= set(used)
    return functions
