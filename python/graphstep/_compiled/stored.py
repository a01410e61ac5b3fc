"""Running the Python texts of a kernel from a capture. The engine asks only if the user allows it."""

import functools
from typing import Any

import torch


@functools.cache
def _defined_by(script: str, kernel_source: str) -> dict[str, Any]:
    scope = {"torch": torch, "KERNEL_SOURCE": kernel_source}
    exec(compile(script, "<kernel in a capture>", "exec"), scope)
    return scope


def launch(script: str, kernel_source: str, arguments: tuple[Any, ...]) -> None:
    _defined_by(script, kernel_source)["launch"](*arguments)


def compute_eagerly(
    script: str, kernel_source: str, arguments: tuple[Any, ...]
) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Returns views of what the kernel writes, each with its values."""
    with torch.no_grad():
        # A result may be a view of an argument that the kernel will overwrite.
        return [
            (target, values.clone())
            for target, values in _defined_by(script, kernel_source)["eager"](arguments)
        ]
