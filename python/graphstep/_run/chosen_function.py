"""`--function NAME`: finding the function or method, and the state that its calls use."""

import builtins
import functools
import inspect
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any

import torch

from graphstep._compat import lightning
from graphstep._compiled import watch
from graphstep._frames import is_own_code, owner_of
from graphstep._run import diverted_code
from graphstep._run.chosen_calls import ChosenCalls
from graphstep._slots import Slot, roots_of
from graphstep._target import Target
from graphstep._trees import leaves


def short_name(code: CodeType) -> str:
    """As `--function` takes it."""
    return code.co_qualname.replace(".<locals>", "")


def _all_classes(base: type = object) -> Iterator[type]:
    subclass: type
    for subclass in type.__subclasses__(base):
        yield subclass
        yield from _all_classes(subclass)


def _roots(target: Target) -> list[Slot]:
    """An argument that is no tensor, such as the model or the optimizer, holds state too."""
    given = inspect.signature(target.callable, follow_wrapped=False).bind(*target.args, **target.kwargs)
    found = [Slot(*leaf) for name, value in given.arguments.items() for leaf in leaves(value, name)]
    return roots_of(target.callable, [slot for slot in found if not isinstance(slot.value, torch.Tensor)])


class ChosenFunction(ChosenCalls):
    def __init__(self) -> None:
        super().__init__("function")
        # "model.py:Task.step" and "model:Task.step" are taken too.
        self._parts = self.name.replace(".py:", ":").replace(":", ".").replace("/", ".").strip(".").split(".")
        self._own_names: set[str] = set()
        # The first that is called. The others of that name are left alone.
        self._chosen: CodeType | None = None
        self._thread = threading.local()
        self._diversions = diverted_code.Diversions(self._is_named, self._call_function)
        watch.around_call.append(lambda call: self._diversions.paused())
        self._watch_classes()

    def _is_named(self, code: CodeType) -> bool:
        if is_own_code(code.co_filename):
            self._own_names.add(short_name(code))
        if code.co_name != self._parts[-1] or owner_of(code.co_filename) == "graphstep":
            return False
        module = os.path.abspath(code.co_filename).removesuffix(".py").removesuffix("/__init__").split("/")
        is_specific = len(self._parts) > 1 or is_own_code(code.co_filename)
        return is_specific and [*module, *short_name(code).split(".")][-len(self._parts) :] == self._parts

    def _watch_classes(self) -> None:
        build_class = builtins.__build_class__

        def build(*args: Any, **kwargs: Any) -> Any:
            made = build_class(*args, **kwargs)
            if isinstance(made, type):
                self._look_at_class(made)
            return made

        for kind in set(_all_classes()):
            self._look_at_class(kind)
        builtins.__build_class__ = build

    def _look_at_class(self, kind: type) -> None:
        *outer, method = self._parts
        if outer and kind.__name__ != outer[-1]:
            return
        if method == "training_step" and lightning.is_module_class(kind):
            self._wrap(kind, "optimizer_step", self._call_optimizer_step)
        if outer and method not in vars(kind):
            self._wrap(kind, method, self._call_function)

    def _wrap(self, kind: type, name: str, handler: diverted_code.Handler) -> None:
        """For a method that the class may only inherit."""
        if type(original := inspect.getattr_static(kind, name, None)) is FunctionType:
            setattr(
                kind, name, functools.wraps(original)(lambda *args, **kwargs: handler(original, args, kwargs))
            )

    def _is_chosen(self, function: FunctionType) -> bool:
        if torch.compiler.is_compiling() or vars(self._thread).get("is_inside") or not self.can_record():
            return False
        if self._chosen is None:
            self._chosen = function.__code__
            self._diversions.keep_only(self._chosen)
        return function.__code__ is self._chosen

    def _record(self, owner: Any, target: Target, roots: Callable[[], list[Slot]]) -> Any:
        module = owner if isinstance(owner, torch.nn.Module) else None
        self._thread.is_inside = True
        try:
            return self.call(module, target, roots, lambda: target.callable(*target.args, **target.kwargs))
        finally:
            self._thread.is_inside = False

    def _call_function(self, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        owner = args[0] if args else None
        is_part_of_step = self._parts[-1] == "training_step" and lightning.optimizes_automatically(owner)
        if is_part_of_step or not self._is_chosen(function):
            return function(*args, **kwargs)
        is_method = not isinstance(owner, torch.Tensor) and hasattr(type(owner), self._parts[-1])
        target = (
            Target(MethodType(function, owner), args[1:], kwargs)
            if is_method
            else Target(function, args, kwargs)
        )
        module = next(
            (value for value in (*args, *kwargs.values()) if isinstance(value, torch.nn.Module)), None
        )
        return self._record(module, target, lambda: _roots(target))

    def _call_optimizer_step(
        self, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Lightning runs `training_step`, the backward pass, the scaler and the optimizer in this hook."""
        if not self._is_chosen(function):
            return function(*args, **kwargs)
        module, _, _, optimizer, closure = args
        target = Target(lambda batch: function(*args, **kwargs), (), {"batch": lightning.batch_of(closure)})
        state = [Slot("", module), Slot("optimizer", optimizer.optimizer)]
        return self._record(module, target, lambda: state)

    def names_seen(self) -> Iterable[str]:
        return self._own_names - {self.name}
