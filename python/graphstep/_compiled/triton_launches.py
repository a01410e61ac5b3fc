"""Each launch of a Triton kernel, the user's or Inductor's, goes through an operator."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator
from typing import Any

import torch

from graphstep import _native
from graphstep._compat import triton
from graphstep._compiled import generated_code, kernels, triton_addresses, triton_ir, triton_source
from graphstep._compiled.kernels import Kernel, LaunchSite, Parameter
from graphstep._frames import is_generated


def _as_argument(kind: str, value: Any) -> Any:
    if kind.startswith("*"):
        # `triton.reinterpret` wraps a tensor.
        return value if isinstance(value, torch.Tensor) else getattr(value, "base", value)
    if kind.startswith(("fp", "bf")):
        return float(value)
    return (int(value) + 2**63) % 2**64 - 2**63


def _flattened(name: str, kind: Any, value: Any) -> Iterator[tuple[str, Any]]:
    """The parameters that an argument becomes in Triton's IR."""
    if isinstance(kind, tuple):
        for index, (inner, item) in enumerate(zip(kind, value, strict=True)):
            yield from _flattened(f"{name}[{index}]", inner, item)
    elif kind.startswith("tensordesc"):
        base, *numbers = triton.descriptor_arguments(value)
        yield name, base
        yield from ((f"{name}[{index}]", int(number)) for index, number in enumerate(numbers, 1))
    elif kind != "constexpr":
        yield name, _as_argument(kind, value)


def _require_reachable(position: int, tensor: torch.Tensor) -> None:
    """As Triton's own launcher does, and in its words."""
    is_here = tensor.get_device() == torch.cuda.current_device()
    if not (is_here or tensor.numel() == 0 or _native.is_pinned(tensor)):
        raise ValueError(f"Pointer argument (at {position}) cannot be accessed from Triton (cpu tensor?)")


class Launcher:
    """Takes the place of one compiled kernel's launcher, which is `run`. The virtual GPU has none."""

    def __init__(self, compiled: triton.Compiled, run: Any) -> None:
        self._compiled, self._run = compiled, run
        self._operators: dict[tuple[Any, ...], _native.KernelOperator] = {}
        self._is_plain = all(
            isinstance(kind, str) and not kind.startswith("tensordesc")
            for kind in compiled.signature.values()
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)

    @functools.cached_property
    def _program(self) -> triton_ir.Program | str:
        """A text says why there is none."""
        try:
            return (
                triton_ir.read_program(self._compiled.ir)
                if self._compiled.ir
                else "is not in Triton's own language"
            )
        except triton_ir.UnreadableError as error:
            return str(error)

    def __call__(self, x: int, y: int, z: int, stream: int, *rest: Any) -> None:
        is_virtual = self._run is None
        if not (is_virtual or kernels.are_watched()):
            self._run(x, y, z, stream, *rest)
            return
        given = rest[triton.LAUNCH_SETTINGS :]
        signature = self._compiled.signature.items()
        named = [
            part
            for (name, kind), value in zip(signature, given, strict=True)
            for part in _flattened(name, kind, value)
        ]
        if why := self._why_unseen(named, is_virtual):
            if is_virtual:
                raise RuntimeError(
                    _native.note_virtual_gpu_limit(
                        f"run the Triton kernel {self._compiled.name}, which {why}"
                    )
                )
            self._note_unseen(why)
            self._run(x, y, z, stream, *rest)
            return
        values = [value for _, value in named]
        for position, value in enumerate(values if is_virtual else ()):
            if isinstance(value, torch.Tensor):
                _require_reachable(position, value)
        site = generated_code.launch_site()
        key = (site, *map(kernels.type_name, values))
        if key not in self._operators:
            launch = None if is_virtual else self._real_launch(rest)
            self._operators[key] = kernels.define(self._describe(named, site), launch)
        if not isinstance(self._program, str) and self._program.makes_pointers:
            self._note_unseen("takes pointers from memory or from integers")
        if x and y and z:
            with _on_stream(stream):
                self._operators[key].launch(values, [x, y, z])
            kernels.report_bad_accesses()

    def _why_unseen(self, named: list[tuple[str, Any]], is_virtual: bool) -> str:
        if isinstance(self._program, str):
            return self._program
        if self._program.parameter_count != len(named) or not (is_virtual or self._is_plain):
            return "takes tuples or tensor descriptors"
        used = self._program.read | self._program.written
        is_raw = any(not isinstance(named[position][1], torch.Tensor) for position in used)
        return "is given an address in place of a tensor" if is_raw else ""

    def _note_unseen(self, why: str) -> None:
        kernels.note_unseen(
            f"What the Triton kernel {self._compiled.name} reads and writes is not known, since it {why}."
        )

    def _describe(self, named: list[tuple[str, Any]], site: LaunchSite) -> Kernel:
        compiled, program = self._compiled, self._program
        assert not isinstance(program, str)
        texts = {name: triton_source.literal(value) for name, value in compiled.constants.items()}
        constants = ", ".join(f"{name}={text or '...'}" for name, text in texts.items())
        names = [name for name, _ in named]
        # Inductor's own kernels use the whole of each tensor.
        is_inductors = is_generated(compiled.function.fn.__code__.co_filename) and not site.original
        fields = program.fields if is_inductors else program.fields | triton_addresses.address_fields(program)
        is_scriptable = self._is_plain and all(texts.values())
        return Kernel(
            compiled.name,
            [
                Parameter(
                    name, kernels.type_name(value), position in program.read, position in program.written
                )
                for position, (name, value) in enumerate(named)
            ],
            triton_source.source_of(compiled.function),
            constants,
            site.fused_lines,
            json.dumps(fields, separators=(",", ":")),
            triton_source.launcher_of(compiled.function.__name__, names, constants) if is_scriptable else "",
            site.eager and f"POSITIONS = {json.dumps(self._positions())}\n{site.eager}",
            program.places,
            site.original,
        )

    def _positions(self) -> list[int]:
        """For each argument of the launch, its position among the operator's."""
        kinds = list(self._compiled.signature.values())
        return [sum(kind != "constexpr" for kind in kinds[:index]) for index in range(len(kinds))]

    def _real_launch(self, rest: tuple[Any, ...]) -> Callable[..., None]:
        """It keeps none of this launch's tensors."""
        settings, given = rest[: triton.LAUNCH_SETTINGS], rest[triton.LAUNCH_SETTINGS :]
        kinds = self._compiled.signature.values()
        constants = {index: given[index] for index, kind in enumerate(kinds) if kind == "constexpr"}

        def launch(*arguments: Any) -> None:
            *values, grid = arguments
            for index, constant in constants.items():
                values.insert(index, constant)
            self._run(*grid, torch.cuda.current_stream().cuda_stream, *settings, *values)

        return launch


def _on_stream(stream: int) -> contextlib.AbstractContextManager[Any]:
    if stream == triton.current_stream():
        return contextlib.nullcontext()
    return torch.cuda.stream(torch.cuda.ExternalStream(stream) if stream else torch.cuda.default_stream())
