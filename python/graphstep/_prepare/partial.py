"""Replaying the submodules that can be captured, inside a model that cannot."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch

from graphstep import _compat
from graphstep._errors import InputError
from graphstep._prepare.checked import CheckedCall
from graphstep._prepare.errors import MismatchError
from graphstep._prepare.prepared import Prepared, Result, WhollyPrepared
from graphstep._prepare.program import own_buffers
from graphstep._program import tensors_in_arguments
from graphstep._slots import walk
from graphstep._target import Target

# Where `Module.__call__` looks for a stand-in, which `Module.compile` uses too.
_STAND_IN = _compat.COMPILED_MODULE_CALL
_ABSENT = object()
LEAST_SHARE = 0.01


@contextlib.contextmanager
def _standing_in(stand_ins: dict[torch.nn.Module, Callable[..., Any] | None]) -> Iterator[None]:
    earlier = {module: vars(module).get(_STAND_IN, _ABSENT) for module in stand_ins}
    for module, stand_in in stand_ins.items():
        vars(module)[_STAND_IN] = stand_in
    try:
        yield
    finally:
        for module, stand_in in earlier.items():
            if stand_in is _ABSENT:
                del vars(module)[_STAND_IN]
            else:
                vars(module)[_STAND_IN] = stand_in


class PartlyPrepared(Prepared[Result]):
    def __init__(self, checked: CheckedCall) -> None:
        super().__init__(checked)
        self._lock = threading.RLock()
        modules = {
            slot.name: slot.value
            for slot in walk(checked.program.roots)
            if isinstance(slot.value, torch.nn.Module)
        }
        # Replaying a lone op would save nothing, and replaying next to nothing costs more than it saves.
        parts = [part for part in checked.result["replayable_submodules"] if part["ops"] > 1]
        is_worthwhile = sum(part["share"] for part in parts) >= LEAST_SHARE
        paths = [part["module"] for part in parts if is_worthwhile]
        candidates = {modules[path]: path for path in paths if path in modules}
        self._stand_ins: dict[torch.nn.Module, Callable[..., Any] | None] = {}
        self.parts = []
        for module, example in self._examples(list(candidates)).items() if candidates else ():
            with contextlib.suppress(InputError):
                # The eager code around a part may hold on to its outputs.
                part = CheckedCall(example, replace(checked.options, copy_outputs=True))
                if part.is_replayable and not part.program.python_change:
                    self._stand_ins[module] = _replay_or_call(WhollyPrepared(part), module)
                    self.parts.append(candidates[module])

    def _examples(self, modules: list[torch.nn.Module]) -> dict[torch.nn.Module, Target]:
        """Each module's first call. A check is the way to make one that leaves the model as it was."""
        examples: dict[torch.nn.Module, Target] = {}
        training = self._checked.options.training

        def noting(module: torch.nn.Module) -> Callable[..., Any]:
            def call(*args: Any, **kwargs: Any) -> Any:
                if module not in examples:
                    examples[module] = Target(module, *own_buffers((args, kwargs), training))
                return getattr(module, _compat.MODULE_CALL)(*args, **kwargs)

            return call

        with _standing_in({module: noting(module) for module in modules}):
            CheckedCall(self._checked.target, self._checked.options, once=True)
        return {module: examples[module] for module in modules if module in examples}

    def forward(self, *args: Any, **kwargs: Any) -> Result:
        if not self._checked.options.training:
            self._require_no_gradient([entry.tensor for entry in tensors_in_arguments(args, kwargs)])
        with self._lock, _standing_in(self._stand_ins):
            return self._call_eagerly(args, kwargs)


def _replay_or_call(part: Prepared[Any], module: torch.nn.Module) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        # The part may itself call the module, to capture it again.
        with _standing_in({module: None}):
            try:
                return part.forward(*args, **kwargs)
            except MismatchError:
                return module(*args, **kwargs)

    return call
