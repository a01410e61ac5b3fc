"""Wrapping private functions of PyTorch's compiler, any of which a later release may lack."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from graphstep._imports import after_import

Function = Callable[..., Any]

# The full names of those that were not found.
missing: list[str] = []
_awaited: set[str] = set()


def when_imported(module: str, action: Callable[[ModuleType], None]) -> None:
    if module in sys.modules:
        action(sys.modules[module])
    else:
        after_import(module, action)
        _awaited.add(module)


def all_missing() -> list[str]:
    """With the modules that have moved, whose hooks would wait for ever."""
    for module in [module for module in _awaited if sys.modules.get(module.partition(".")[0])]:
        _awaited.discard(module)
        package, *parts = module.split(".")
        path = Path(sys.modules[package].__path__[0], *parts)
        if module not in sys.modules and not (path.is_dir() or path.with_suffix(".py").exists()):
            missing.append(module)
    return list(dict.fromkeys(missing))


def wrap(module: str, path: str) -> Callable[[Function], Function]:
    """Decorates a replacement, which is given the original first. `path` is "function" or "Class.method"."""

    def install(replacement: Function, imported: ModuleType) -> None:
        *classes, name = path.split(".")
        try:
            owner = functools.reduce(getattr, classes, imported)
            found = getattr(owner, name)
        except AttributeError:
            missing.append(f"{module}.{path}")
            return
        original: Any = found.fget if isinstance(found, property) else found

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            try:
                return replacement(original, *args, **kwargs)
            except TypeError as error:
                if error.__traceback__ and error.__traceback__.tb_next:
                    raise
            # This release passes it other arguments.
            if (full_name := f"{module}.{path}") not in missing:
                missing.append(full_name)
            return original(*args, **kwargs)

        setattr(owner, name, property(wrapper) if isinstance(found, property) else wrapper)

    def decorate(replacement: Function) -> Function:
        when_imported(module, functools.partial(install, replacement))
        return replacement

    return decorate
