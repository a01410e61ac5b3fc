"""Finding the functions that the user names, and checking what they return."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from graphstep._errors import InputError, Raised, text_of
from graphstep._frames import owner_of


@dataclass
class Target:
    callable: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def given_target(model: Any, args: Any, kwargs: Any) -> Target:
    """From the arguments of `prepare` or `check`."""
    if not callable(model):
        raise TypeError(f"the model must be callable, not {type(model).__name__}")
    if not isinstance(args, tuple | list | torch.Tensor):
        raise TypeError(f"args must be a tuple, not {type(args).__name__}; for one argument write (x,)")
    if not isinstance(kwargs, Mapping | None):
        raise TypeError(f"kwargs must be a dict, not {type(kwargs).__name__}")
    return Target(model, (args,) if isinstance(args, torch.Tensor) else tuple(args), dict(kwargs or {}))


def describe_error(error: BaseException) -> str:
    """One line, with the innermost place in the user's code."""
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error.msg} ({error.filename}:{error.lineno})"
    own = [frame for frame in Raised.of(error).stack if owner_of(frame.file) == "user"]
    place = f" ({own[-1].file}:{own[-1].line})" if own else ""
    return f"{type(error).__name__}: {' '.join(text_of(error).split())}{place}"


def _import_file(path: Path) -> ModuleType:
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == str(path):
            return module
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    sys.path[:0] = [str(path.parent)] if root == path.parent else [str(root), str(path.parent)]
    if len(parts) > 1 and path.suffix == ".py" and path.stem.isidentifier():
        return importlib.import_module(".".join(parts))

    name = path.stem.replace(".", "_")
    while name in sys.modules:
        name += "_"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # Compiled afresh: cached bytecode misses an edit of equal length made within the same second.
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def import_source(source: str) -> ModuleType:
    """`source` is a file's path or a module's name."""
    path = Path(os.path.abspath(source))
    is_file = source.endswith(".py") or os.sep in source
    if is_file and not path.is_file():
        raise InputError(
            f"cannot read {source}: {'it is a folder' if path.is_dir() else 'there is no such file'}"
        )
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        return _import_file(path) if is_file else importlib.import_module(source)
    except BaseException as error:
        raise InputError(f"cannot import {source}: {describe_error(error)}") from None


def find_function(name: str, may_be_model: bool = False) -> Callable[..., Any]:
    source, _, function = f"{name}:make".rpartition(":") if name.endswith(".py") else name.rpartition(":")
    if not source or not function:
        raise InputError(f"{name} names no function; write file.py:function or package.module:function")
    found: Any = import_source(source)
    for part in function.split("."):
        if not hasattr(found, part):
            defined = [
                key
                for key, value in getattr(found, "__dict__", {}).items()
                if key[0] != "_" and _is_target(value, getattr(found, "__name__", ""))
            ]
            hint = f"; it defines {', '.join(defined[:20])}" if defined else ""
            raise InputError(f"{source} has no function {function}{hint}")
        found = getattr(found, part)
    if not callable(found) or (isinstance(found, torch.nn.Module) and not may_be_model):
        raise InputError(f"{name} is {_kind_of(found)}, not a function")
    return found  # type: ignore[no-any-return]


def _is_target(value: Any, module: str) -> bool:
    is_class = isinstance(value, type) and issubclass(value, torch.nn.Module)
    is_own = (is_class or hasattr(value, "__code__")) and value.__module__ == module
    return is_own or isinstance(value, torch.nn.Module)


def _kind_of(value: Any) -> str:
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    name = type(value).__name__
    return "None" if value is None else f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def as_args(value: Any, complaint: str) -> tuple[Any, ...]:
    if not isinstance(value, tuple | list):
        hint = "; for one argument write (x,)" if isinstance(value, torch.Tensor) else ""
        raise InputError(f"{complaint} must be a tuple, not {_kind_of(value)}{hint}")
    return tuple(value)


def as_target(returned: Any, name: str) -> Target:
    shape = f"{name} must return (callable, args) or (callable, args, kwargs)"
    if isinstance(returned, torch.nn.Module):
        raise InputError(
            f"{name} is only a model; give its inputs with --shape, as in --shape 1x3x224x224, or name a "
            "function that returns (callable, args)"
        )
    if not isinstance(returned, tuple | list) or len(returned) not in (2, 3):
        raise InputError(f"{shape}, but returned {_kind_of(returned)}")
    if not callable(returned[0]):
        raise InputError(f"{shape}, but its first item is {_kind_of(returned[0])}")
    kwargs = returned[2] if len(returned) == 3 and returned[2] is not None else {}
    if not isinstance(kwargs, Mapping) or not all(isinstance(key, str) for key in kwargs):
        raise InputError(f"{shape}, and kwargs must be a dict with string keys, not {_kind_of(kwargs)}")
    return Target(returned[0], as_args(returned[1], f"{shape}, and args"), dict(kwargs))
