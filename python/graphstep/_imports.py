"""Acting on a module once the program has imported it, which can take seconds."""

import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from types import ModuleType


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self) -> None:
        self.actions: dict[str, list[Callable[[ModuleType], None]]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in self.actions else None
        if spec and (loader := spec.loader):
            run_module = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                run_module(module)
                for action in self.actions[name]:
                    action(module)

            vars(loader)["exec_module"] = exec_module
        return spec


_finder = _AfterImport()


def after_import(name: str, action: Callable[[ModuleType], None]) -> None:
    if not _finder.actions:
        sys.meta_path.insert(0, _finder)
    _finder.actions.setdefault(name, []).append(action)
