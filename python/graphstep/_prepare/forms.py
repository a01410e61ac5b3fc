"""Taking a call's arguments apart, and putting its result together again."""

import copy
import reprlib
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import torch

from graphstep._errors import InputError
from graphstep._prepare.errors import MismatchError
from graphstep._program import argument_leaves
from graphstep._slots import PLAIN_TYPES, is_array
from graphstep._trees import leaves, split_node

Builder = Callable[[Sequence[torch.Tensor]], Any]


def in_keyword_order(kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(kwargs.items(), key=itemgetter(0))) if len(kwargs) > 1 else kwargs


def same_constant(then: Any, now: Any) -> bool:
    if then is now:
        return True
    if type(then) is not type(now):
        return False
    if is_array(then):
        return bool(then.dtype == now.dtype and then.shape == now.shape and then.tobytes() == now.tobytes())
    # NaN equals itself here, and 0.0 is not -0.0.
    return repr(then) == repr(now) if isinstance(then, float) else bool(then == now)


def _text(value: Any) -> str:
    return "a tensor" if isinstance(value, torch.Tensor) else reprlib.repr(value)


class CallForm:
    """Where a call has its tensors, and what it has elsewhere."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        found = argument_leaves(args, kwargs)
        self._paths = [path for path, _ in found]
        self._leaves = [
            torch.Tensor
            if isinstance(leaf, torch.Tensor)
            else copy.copy(leaf)
            if is_array(leaf) or isinstance(leaf, set)
            else leaf
            for _, leaf in found
        ]

    def tensors_of(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
        found = argument_leaves(args, in_keyword_order(kwargs))
        if [path for path, _ in found] != self._paths:
            raise MismatchError(self._other_paths([path for path, _ in found]))
        tensors = []
        for (path, leaf), prepared in zip(found, self._leaves, strict=True):
            if prepared is torch.Tensor and isinstance(leaf, torch.Tensor):
                tensors.append(leaf)
            elif not same_constant(prepared, leaf):
                then = "a tensor" if prepared is torch.Tensor else _text(prepared)
                if then == _text(leaf) or " at 0x" in repr(prepared):
                    raise MismatchError(
                        f"{path} is another {type(leaf).__name__} than the model was prepared for; a replay "
                        "uses that object's tensors, so pass it again, or register its class as a pytree node"
                    )
                raise MismatchError(
                    f"{path} is {_text(leaf)}, but the model was prepared for {then}; "
                    "only the values of tensors can change between calls"
                )
        return tensors

    def _other_paths(self, paths: list[str]) -> str:
        added = [path for path in paths if path not in self._paths]
        missing = [path for path in self._paths if path not in paths]
        changes = [f"{verb} {', '.join(some)}" for verb, some in (("has", added), ("lacks", missing)) if some]
        return (
            f"the call {' and '.join(changes) or 'has its items in another order'}, unlike the prepared one"
        )


class ResultForm:
    """Builds a result like the captured one around new tensors."""

    def __init__(self, result: Any, tensors: list[torch.Tensor], shared: list[Any]) -> None:
        """`shared` are objects from before the call, which a result may refer to but not copy."""
        self.tensor_count = len(tensors)
        self._shared = {id(value): value for value in shared if not isinstance(value, torch.Tensor)}
        self._constants = {path: leaf for path, leaf in leaves(result, "result") if type(leaf) in PLAIN_TYPES}
        # The pattern that is kept holds stand-ins, and so no memory and no autograd graph.
        self._stand_ins = [torch.empty(0) for _ in tensors]
        self.build = self._builder(self._builder(result, tensors)(self._stand_ins), self._stand_ins)

    def changed_constant(self, result: Any) -> str:
        for path, leaf in leaves(result, "result"):
            if path in self._constants and not same_constant(self._constants[path], leaf):
                return (
                    f"{path} is {_text(self._constants[path])} in one call and {_text(leaf)} in a later one. "
                    "A replay always returns the first."
                )
        return ""

    def _builder(self, value: Any, tensors: list[torch.Tensor]) -> Builder:
        if isinstance(value, torch.Tensor):
            return itemgetter(next(place for place, tensor in enumerate(tensors) if tensor is value))
        if node := split_node(value):
            children, rebuild = [self._builder(child, tensors) for _, child in node[0]], node[1]
            return lambda new: rebuild([child(new) for child in children])
        if type(value) in PLAIN_TYPES or callable(value) or not self._holds_tensors(value, tensors):
            return lambda new: value
        ids = [id(tensor) for tensor in tensors]
        return lambda new: copy.deepcopy(value, self._shared | dict(zip(ids, new, strict=True)))

    def _holds_tensors(self, value: Any, tensors: list[torch.Tensor]) -> bool:
        """For an object that is no pytree, such as a key-value cache."""
        memo = _TensorMemo(self._shared, tensors)
        try:
            copy.deepcopy(value, memo)
        except Exception as error:
            raise InputError(
                f"the result holds a {type(value).__name__}, which cannot be copied: {error}"
            ) from None
        if any(isinstance(made, torch.Tensor) for made in memo.values()):
            raise InputError(
                f"the result holds a {type(value).__name__} that hides tensors; register it as a pytree node"
            )
        return memo.was_asked_for_tensor


class _TensorMemo(dict[int, Any]):
    """Has `copy.deepcopy` leave the known tensors alone, and notes whether it met one."""

    def __init__(self, shared: dict[int, Any], tensors: list[torch.Tensor]) -> None:
        super().__init__(shared | {id(tensor): None for tensor in tensors})
        self._tensors = {id(tensor): tensor for tensor in tensors}
        self.was_asked_for_tensor = False

    def __getitem__(self, key: int) -> Any:
        self.was_asked_for_tensor |= key in self._tensors
        return self._tensors[key] if key in self._tensors else super().__getitem__(key)

    def get(self, key: int, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401
