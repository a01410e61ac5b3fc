"""The Python module in which Inductor allocates a graph's buffers and launches its kernels."""

import ast
import re
import sys
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from graphstep import _native
from graphstep._compat import inductor
from graphstep._compiled import kernels
from graphstep._compiled.kernels import Kernel, LaunchSite, Parameter
from graphstep._frames import Frame, is_generated, owner_of

_CPP_LAUNCHER = """def launch(*arguments):
    from torch._inductor.codecache import CppPythonBindingsCodeCache

    CppPythonBindingsCodeCache.load_pybinding({types!r}, KERNEL_SOURCE)(*arguments[:-1])
"""
# From PyTorch 2.16 on, a kernel is defined in the module itself.
_ORIGINAL = re.compile(
    r"^# Original path: (.*):(\d+)\n(?:(?=\w+ = async_compile)|(?:.*\n)*?\)\n@triton.jit\ndef )(\w+)",
    re.MULTILINE,
)
_NOWHERE = LaunchSite()
# A launch is this many frames at most from the generated code.
_DEEPEST_LAUNCH = 8

# By file and line.
_sites: dict[tuple[str, int], LaunchSite] = {}
_adopted = weakref.WeakSet[ModuleType]()
# By `id`, the graphs whose modules have been looked for, and the message if their launches cannot be seen.
_seen: dict[int, str] = {}


def launch_site() -> LaunchSite:
    """That of the launch under way on this thread."""
    frame: Any = sys._getframe(2)
    for _ in range(_DEEPEST_LAUNCH):
        if frame is None or is_generated(frame.f_code.co_filename):
            break
        frame = frame.f_back
    return _sites.get((frame.f_code.co_filename, frame.f_lineno), _NOWHERE) if frame else _NOWHERE


def _allocator(original: Callable[..., torch.Tensor], device: str) -> Callable[..., torch.Tensor]:
    """The original bypasses the dispatcher, so a recorder would take the buffer for state."""

    def empty_strided(sizes: Any, strides: Any, dtype: torch.dtype) -> torch.Tensor:
        if not _native.recording():
            return original(sizes, strides, dtype)
        allocate = torch.ops.aten.empty_strided.default
        buffer: torch.Tensor = _native.call_unlogged(allocate, sizes, strides, dtype=dtype, device=device)
        return buffer

    return empty_strided


class _CppKernel:
    def __init__(self, name: str, types: list[str], source: str, run: Callable[..., None]) -> None:
        self._name, self._types, self._source, self._run = name, types, source, run
        self._operators: dict[LaunchSite, _native.KernelOperator] = {}

    def __call__(self, *values: Any) -> None:
        if not kernels.are_watched():
            return self._run(*values)
        if (site := launch_site()) not in self._operators:
            self._operators[site] = kernels.define(
                self._describe(values, site), lambda *given: self._run(*given[:-1])
            )
        return self._operators[site].launch(list(values), [1, 1, 1])

    def _describe(self, values: tuple[Any, ...], site: LaunchSite) -> Kernel:
        declared = re.search(r"void\s+kernel\s*\((.*?)\)", self._source, re.DOTALL)
        names = re.findall(r"(\w+)\s*(?:,|$)", declared[1].strip()) if declared else []
        names = names if len(names) == len(values) else [f"argument{index}" for index in range(len(values))]
        parameters = [
            Parameter(
                name,
                kernels.type_name(value),
                is_read=not name.startswith("out_ptr") or "atomic_add" in self._source,
                is_written=kind.endswith("*") and not kind.startswith("const"),
            )
            for name, kind, value in zip(names, self._types, values, strict=True)
        ]
        return Kernel(
            self._name,
            parameters,
            self._source,
            fused_lines=site.fused_lines,
            launcher=_CPP_LAUNCHER.format(types=self._types),
            eager=site.eager and f"POSITIONS = range({len(values)})\n{site.eager}",
        )


def _replace_launchers(module: ModuleType, source: str) -> str:
    """Returns the name of a kind of kernel that cannot be seen into, if the module has one."""
    unseen = ""
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(ast.Name("async_compile"), kind), args)):
                if kind == "cpp_pybinding":
                    types, code = map(ast.literal_eval, args)
                    vars(module)[name] = _CppKernel(name, types, code, vars(module)[name])
                elif kind not in ("triton", "multi_kernel", "size_hint_multi_kernel"):
                    unseen = kind
    for device in ("cpu", "cuda"):
        if allocate := vars(module).get(f"empty_strided_{device}"):
            vars(module)[f"empty_strided_{device}"] = _allocator(allocate, device)
    return unseen


def _innermost(stack: list[Frame]) -> Frame:
    return next((frame for frame in reversed(stack) if owner_of(frame.file) == "user"), stack[-1])


def _note_sites(file: str, graph: Any) -> None:
    stacks, eager = inductor.launch_stacks(graph), inductor.notes_of(graph) or {}
    originals = {
        name: Frame(path, int(line), name) for path, line, name in _ORIGINAL.findall(graph.source_code)
    }
    for number, line in enumerate(graph.source_code.split("\n"), 1):
        site = LaunchSite(
            tuple(dict.fromkeys(map(_innermost, stacks.get(number, ())))),
            eager.get(number, ""),
            originals.get(line.strip().partition(".run(")[0]),
        )
        if site != _NOWHERE:
            _sites[file, number] = site
    # A fused kernel is put at its last op.
    _native.add_generated_lines(file, {number: fused[-1] for number, fused in stacks.items()})


def adopt(graph: Any) -> None:
    """Before each call of a compiled graph. It may have been compiled before graphstep was loaded."""
    if id(graph) not in _seen:
        modules = inductor.generated_modules(graph)
        unseen = (
            ""
            if modules and "CppWrapperCodeCache" not in graph.source_code
            else "a wrapper that is not Python"
        )
        for module in modules:
            if module not in _adopted:
                _adopted.add(module)
                _note_sites(str(module.__file__), graph)
                vars(module)["_graphstep_unseen"] = _replace_launchers(module, graph.source_code)
            unseen = unseen or vars(module)["_graphstep_unseen"]
        _seen[id(graph)] = unseen
        weakref.finalize(graph, _seen.pop, id(graph)).atexit = False  # type: ignore[misc]
    if unseen := _seen[id(graph)]:
        kernels.note_unseen(f"Inductor launches this code's kernels through {unseen}, so they were not seen.")
