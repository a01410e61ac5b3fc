"""Telling which of a call's values are new each time: random numbers from the host, and the time."""

import functools
import os
import random
import sys
import time
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any

import torch

from graphstep import _native
from graphstep._guards.reads import Reads, is_tensor

_FROM_ZERO_TO_ONE = {"random", "rand", "random_sample", "ranf", "uniform", "uniform_"}
_DRAWS_NOTHING = {"getstate", "get_state", "__init__", "isinstance", "getattr"}
_PICKS_ITEMS = {"choice", "choices", "sample", "shuffle"}
_CLOCKS = (
    time.time,
    time.time_ns,
    time.monotonic,
    time.monotonic_ns,
    time.perf_counter,
    time.perf_counter_ns,
)


def _generator_name(value: Any) -> str:
    if type(value) is torch.Tensor:
        return ""
    if issubclass(type(value), random.Random):
        return "Python's random"
    numpy = sys.modules.get("numpy.random")
    is_numpys = numpy and issubclass(type(value), (numpy.Generator, numpy.RandomState, numpy.BitGenerator))
    return "numpy.random" if is_numpys else ""


def picks_layer_or_tensor(name: str, arguments: list[Any]) -> bool:
    """As `random.choice(layers)` does, which decides what runs as a branch would."""
    if name not in _PICKS_ITEMS or len(arguments) < 2 or not _generator_name(arguments[0]):
        return False
    items = arguments[1]
    return (
        type(items) in (list, tuple, torch.nn.ModuleList, torch.nn.ParameterList, torch.nn.Sequential)
        and len(items) > 1
        and any(callable(item) or is_tensor(item) for item in items)
    )


class RandomDraws:
    def __init__(self, reads: Reads) -> None:
        self.sources = 0
        # The sources that are readings of a clock. A branch on one mostly decides whether to print.
        self.clocks = 0
        self._reads = reads
        # Generators that the call has seeded, which give the same numbers in every call.
        self._seeded: list[Any] = []
        self._from_zero_to_one: list[Any] = []

    def watch_call(self, function: Any, name: str, arguments: list[Any]) -> Callable[[Any], int]:
        """Returns what gives the sources of the call's result."""
        if type(function) is BuiltinFunctionType and function in _CLOCKS and self._reads.by_user:
            return functools.partial(self._note_time, f"time.{name}()")
        generator = "os.urandom" if function is os.urandom else ""
        numpy = sys.modules.get("numpy.random")
        if numpy and function is numpy.seed:
            arguments = [numpy.mtrand._rand, *arguments]
        if arguments and _generator_name(arguments[0]) and name not in _DRAWS_NOTHING:
            if name == "seed" and len(arguments) > 1 and arguments[-1] is not None:
                self._seeded.append(arguments[0])
            if all(arguments[0] is not seeded for seeded in self._seeded):
                generator = _generator_name(arguments[0])
        is_unit = name in _FROM_ZERO_TO_ONE and (
            not name.startswith("uniform")
            or [value for value in arguments if type(value) in (int, float)] in ([], [0, 1])
        )
        has_seed = int in map(type, arguments)
        first_op = _native.recorded_ops()

        def sources_of(result: Any) -> int:
            if _generator_name(result):
                self._seeded += [result] * has_seed
                return 0
            on_host = name != "" and is_tensor(result) and _native.was_drawn_on_host(result, first_op)
            if not (generator or on_host):
                return 0
            self._from_zero_to_one += [result] * is_unit
            source = self._reads.note_source(generator or "a random host tensor")
            self.sources |= source
            return source

        return sources_of

    def _note_time(self, name: str, _: Any) -> int:
        source = self._reads.note_source(name)
        self.clocks |= source
        return source

    def is_foregone(self, left: Any, right: Any) -> bool:
        """Whether a comparison comes out the same for any draw, as LayerDrop's does with a rate of 0."""
        return any(
            type(bound) in (int, float)
            and not 0 < bound < 1
            and any(draw is known for known in self._from_zero_to_one)
            for draw, bound in ((left, right), (right, left))
        )
