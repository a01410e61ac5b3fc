from collections.abc import Callable
from typing import Any

import torch

from graphstep._program import Program

def serve(requests: int, replies: int) -> None:
    """Speaks the engine protocol on two descriptors until the client closes its end."""

def time_recorded_calls(
    program: Program, target: str, calls: int, go_on: Callable[[], bool]
) -> list[tuple[int, int]]:
    """Records some calls each time `go_on()` is true, and returns the last's nanoseconds and op count."""

def watch_module_calls(call_impl: Callable[..., Any]) -> Any:
    """A replacement for `Module._call_impl` that tells the recorder of each call."""

def recording() -> bool:
    """Whether this thread's ops are being recorded. The functions below do nothing special otherwise."""

def call_placed(
    on_host: bool, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Calls `function`, whose new tensors count as being on the host, or on the device."""

def call_cpu_checked(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls a function that reads values on the host in its CPU version only."""

def call_unrecorded(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...
def is_on_host(tensor: torch.Tensor) -> bool: ...
def set_on_host(tensor: torch.Tensor, on_host: bool) -> None: ...
def note_transfer(to_host: bool, call: str, tensor: torch.Tensor) -> None: ...
def note_rebinding(name: str, tensor: torch.Tensor, stack: list[tuple[str, int, str]]) -> None: ...
def note_capture_query() -> None: ...
