"""A compiled kernel as the engine knows it, and what is noticed when it runs."""

import linecache
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from graphstep import _native
from graphstep._frames import Frame, owner_of
from graphstep._run import log, messages, stacks


class Parameter(NamedTuple):
    """`KernelParameter` of core/trace/symbols.h."""

    name: str
    type: str
    is_read: bool = False
    is_written: bool = False


@dataclass(frozen=True)
class LaunchSite:
    """What Inductor knows of one launch in its generated code."""

    fused_lines: tuple[Frame, ...] = ()
    eager: str = ""
    # For a kernel of the user's, which Inductor has copied: where it is defined.
    original: Frame | None = None


@dataclass
class Kernel:
    """Up to `eager`, the fields are those of `CompiledKernel` in core/trace/symbols.h."""

    name: str
    parameters: list[Parameter]
    source: str
    constants: str = ""
    fused_lines: Sequence[Frame] = ()
    ir: str = ""
    launcher: str = ""
    eager: str = ""
    # As in `triton_ir.Program`.
    places: list[list[Frame]] = field(default_factory=list)
    original: Frame | None = None


_by_id: dict[int, Kernel] = {}


def type_name(value: Any) -> str:
    return (
        str(value.dtype).removeprefix("torch.") if isinstance(value, torch.Tensor) else type(value).__name__
    )


def define(kernel: Kernel, launch: Callable[..., object] | None) -> _native.KernelOperator:
    """`launch` takes the kernel's arguments and then its grid. Without it, the kernel is interpreted."""
    operator = _native.KernelOperator(kernel, launch)
    _by_id[operator.id] = kernel
    return operator


def are_watched() -> bool:
    """If not, a launch need not become an op."""
    return bool(messages.INBOX) or _native.recording()


def note_unseen(message: str) -> None:
    """Makes the call being recorded, and the program, `not-checked`."""
    _native.note_event("unseen-launch", message, _native.recorder_position(), [])
    if messages.INBOX and not _native.recording():
        log.note_limit(message)


def _in_original(frame: Frame, original: Frame) -> Frame:
    """The line with the same text, in the kernel or in a function that it calls."""
    text, lines = linecache.getline(frame.file, frame.line).strip(), linecache.getlines(original.file)
    numbers = [*range(original.line, len(lines) + 1), *range(1, original.line)]
    line = next((number for number in numbers if lines[number - 1].strip() == text), original.line)
    return Frame(original.file, line, frame.function)


def _stack_in(kernel: Kernel, place: int) -> list[Frame]:
    stack = [frame._replace(function=kernel.name) for frame in kernel.places[place]]
    if kernel.original and stack:
        return [_in_original(stack[-1], kernel.original)]
    return (
        stack
        if any(owner_of(frame.file) == "user" for frame in stack)
        else [*kernel.fused_lines[-1:], *stack]
    )


def report_bad_accesses() -> None:
    """After a launch or a replay."""
    for operator, place, position, writes, offset, begin, end in _native.take_bad_accesses():
        if not (kernel := _by_id.get(operator)):
            continue
        name, stack = kernel.parameters[position].name, _stack_in(kernel, place)
        extent = f"reaches from offset {begin:,} to {end - 1:,}" if end > begin else "is empty"
        effect = "overwrites another tensor" if writes else "reads whatever lies there"
        message = (
            f"The Triton kernel {kernel.name} {'stores to' if writes else 'loads from'} offset {offset:,} of "
            f"its argument {name}, whose memory {extent}. On a GPU, that {effect} or faults."
        )
        if messages.INBOX:
            log.current().out_of_bounds(message, [*stacks.current_frames(), *stack])
        else:
            _native.note_event("out-of-bounds", message, _native.recorder_position(), list(stack))
