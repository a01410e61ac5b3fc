"""A Triton kernel's source as a module that stands alone, and a function that launches it."""

import ast
import math
from types import ModuleType
from typing import Any

from graphstep._frames import is_generated, owner_of

_LAUNCHER = '''def launch(*arguments):
    """Without a GPU, run this script under graphstep run."""
    import importlib.util
    import pathlib
    import tempfile

    import triton.language as tl

    # Triton reads a kernel's source from its file.
    with tempfile.TemporaryDirectory() as folder:
        file = pathlib.Path(folder, "kernel.py")
        file.write_text(KERNEL_SOURCE, encoding="utf-8")
        spec = importlib.util.spec_from_file_location("kernel", file)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        *values, grid = arguments
        module.{name}[tuple(grid)](**dict(zip({parameters!r}, values)), {constants})
'''


def literal(value: Any) -> str | None:
    """Python for a constant, or None if there is none."""
    kind = type(value).__name__
    if kind == "constexpr":
        return literal(value.value)
    if kind == "dtype" and type(value).__module__.startswith("triton"):
        return f"tl.dtype({value.name!r})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({str(value)!r})"
    return repr(value) if isinstance(value, bool | int | float | str | None) else None


def _add_function(function: Any, imports: dict[str, str], functions: dict[str, str]) -> None:
    functions[function.__name__] = ""
    scope = function.get_capture_scope()
    for name in sorted({node.id for node in ast.walk(ast.parse(function.src)) if isinstance(node, ast.Name)}):
        if name not in scope or name in function.arg_names or name in functions:
            continue
        value = scope[name]
        if isinstance(value, ModuleType):
            imports[name] = f"import {value.__name__} as {name}"
        elif hasattr(value, "src") and _is_local(value.fn.__code__.co_filename):
            if value.__name__ not in functions:
                _add_function(value, imports, functions)
            functions.setdefault(name, f"{name} = {value.__name__}\n")
        elif text := literal(value):
            imports[name] = f"{name} = tl.constexpr({text})"
        elif hasattr(value, "__module__") and hasattr(value, "__name__"):
            imports[name] = f"from {value.__module__} import {value.__name__} as {name}"
    # It moves to the end, after those that it calls.
    del functions[function.__name__]
    functions[function.__name__] = f"@triton.jit\n{function.src.rstrip()}\n"


def _is_local(file: str) -> bool:
    return owner_of(file) == "user" or is_generated(file)


def source_of(function: Any) -> str:
    """`function` is a `JITFunction`."""
    imports = {"triton": "import triton", "tl": "import triton.language as tl"}
    functions: dict[str, str] = {}
    _add_function(function, imports, functions)
    return "\n\n".join(["\n".join(imports.values()) + "\n", *functions.values()])


def launcher_of(name: str, parameters: list[str], constants: str) -> str:
    return _LAUNCHER.format(name=name, parameters=parameters, constants=constants)
