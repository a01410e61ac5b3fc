"""`--module NAME`: finding the module among those that the program calls."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from graphstep import _compat
from graphstep._compat import compiler
from graphstep._run import log
from graphstep._run.chosen_calls import ChosenCalls
from graphstep._run.variables import users_frames, variables_of
from graphstep._slots import Slot, reachable
from graphstep._target import Target


class ChosenModule(ChosenCalls):
    def __init__(self) -> None:
        super().__init__("module")
        self._paths = weakref.WeakKeyDictionary[torch.nn.Module, set[str]]()
        self._names_called: set[str] = set()
        call_impl: Callable[..., Any] = _compat.module_call()

        def watched(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or not self._is_chosen(module):
                return call_impl(module, *args, **kwargs)
            target, roots = Target(module, args, kwargs), [Slot("", module)]
            return self.call(module, target, lambda: roots, lambda: call_impl(module, *args, **kwargs))

        _compat.set_module_call(watched)

    def _is_chosen(self, module: torch.nn.Module) -> bool:
        if self._is_found:
            return module is self._module() and self.can_record()
        if self.can_record():
            with log.best_effort("name a module"):
                names = self._names_of(module)
                self._names_called |= names
                return self.name in names
        return False

    def _names_of(self, module: torch.nn.Module) -> set[str]:
        if module not in self._paths:
            # Its parent may never be called, as when the program calls `generate`.
            for name, root in [*_modules_in_variables(), ("", module)]:
                for path, inner in root.named_modules(remove_duplicate=False):
                    known = self._paths.setdefault(inner, set())
                    known |= {path, f"{name}.{path}".strip(".")} - {""}
        kind = type(compiler.uncompiled_module(module))
        return self._paths[module] | {kind.__name__, f"{kind.__module__}.{kind.__qualname__}"}

    def names_seen(self) -> Iterable[str]:
        return self._names_called


def _modules_in_variables() -> Iterator[tuple[str, torch.nn.Module]]:
    for slot, _ in reachable(variables_of(users_frames()), through_modules=False):
        if issubclass(type(slot.value), torch.nn.Module):
            yield slot.name, slot.value
