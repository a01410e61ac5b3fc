"""Tensors inside nested Python values: PyTorch's pytrees, and dataclasses and mappings besides."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

import torch

from graphstep import _compat
from graphstep._compat import pytree

Children = list[tuple[str, Any]]


def split_node(value: Any) -> tuple[Children, Callable[[list[Any]], Any]] | None:
    """A node's children, each with the text that leads to it, and a way to build its like from new ones."""
    if isinstance(value, torch.Tensor | torch.Size):
        return None
    if not pytree.tree_is_leaf(value):
        node = _compat.pytree_node(value)
        children, context = node.flatten_fn(value)
        if node.flatten_with_keys_fn:
            keys = [str(key) for key, _ in node.flatten_with_keys_fn(value)[0]]
        else:
            keys = [f"[{index}]" for index in range(len(children))]
        return list(zip(keys, children, strict=True)), lambda new: node.unflatten_fn(new, context)
    if dataclasses.is_dataclass(value) and not isinstance(value, type | torch.nn.Module):
        names = [field.name for field in dataclasses.fields(value) if hasattr(value, field.name)]
        fields = [(f".{name}", getattr(value, name)) for name in names]
        return fields, lambda new: _copy_with(value, object.__setattr__, names, new)
    if isinstance(value, MutableMapping | list):
        places = list(value.keys() if isinstance(value, MutableMapping) else range(len(value)))
        items = [(f"[{place!r}]", value[place]) for place in places]
        return items, lambda new: _copy_with(value, type(value).__setitem__, places, new)
    return None


def _copy_with(value: Any, assign: Callable[[Any, Any, Any], None], keys: list[Any], new: list[Any]) -> Any:
    result = copy.copy(value)
    for key, child in zip(keys, new, strict=True):
        assign(result, key, child)
    return result


def leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """In pytree order, each with its path."""
    if node := split_node(value):
        for key, child in node[0]:
            yield from leaves(child, path + key)
    else:
        yield path, value


def map_tensors(function: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    """Containers in which nothing changes are kept as they are."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if node := split_node(value):
        children, rebuild = node
        new = [map_tensors(function, child) for _, child in children]
        if any(after is not before for after, (_, before) in zip(new, children, strict=True)):
            return rebuild(new)
    return value
