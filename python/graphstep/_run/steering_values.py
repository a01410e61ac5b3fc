"""Logs which of the values that a capture read have steered it, and guards those."""

import ast
import enum
import os
import weakref
from collections.abc import Callable
from typing import Any

import torch

from graphstep import _compat, _native
from graphstep._frames import Frame
from graphstep._guards.places import Place
from graphstep._guards.reads import ABSENT, Read
from graphstep._run import log
from graphstep._run.assignments import stores_of
from graphstep._run.capture_reads import (
    HeldTensors,
    is_chosen_function,
    is_mode,
    is_torch_function,
    local_value,
    plain_items_of_local,
    without_tensors,
)
from graphstep._run.capture_tracer import CaptureTracer
from graphstep._run.python_values import PythonValues, WatchedValue, text_of_value
from graphstep._run.rereading import Getter, getter_of, variable_id
from graphstep._run.state_changes import StateChanges
from graphstep._source import lines_of, only_logs, parse_file
from graphstep._state import version_of


class _Kind(enum.IntEnum):
    """`ValueRead::Kind`."""

    PLAIN, MODE, HOOKS, ADVANCED, RANDOM = range(5)


def _only_checks(place: Place) -> bool:
    """Whether the condition there decides nothing but a message or an exception."""
    tree = parse_file(place.code.co_filename)
    return only_logs(place.code.co_filename, place.line) or any(
        place.line in lines_of(node.test)
        and (isinstance(node, ast.Assert) or (isinstance(node.body[0], ast.Raise) and not node.orelse))
        for node in (ast.walk(tree) if tree else ())
        if isinstance(node, ast.If | ast.Assert)
    )


def _class_in_place(module: "weakref.ref[Any]", parent: "weakref.ref[Any]", name: str, captured: str) -> str:
    """A module that has only been wrapped is still alive."""
    holder = parent() if module() is None else None
    return type(_compat.submodules(holder).get(name)).__name__ if holder is not None else captured


def _requires_grad(module: "weakref.ref[Any]", captured: tuple[bool, ...]) -> tuple[bool, ...]:
    weights = _compat.own_parameters(alive) if (alive := module()) is not None else []
    return tuple(weight.requires_grad for weight in weights) or captured


class SteeringValues:
    """Made as the capture ends. `frames` are the stack of the code that holds it, on those `lines`."""

    def __init__(
        self, graph: int, tracer: CaptureTracer, frames: list[Frame], lines: range, trains: bool
    ) -> None:
        self._lines = lines
        self._watched: list[WatchedValue] = []
        self._graph, self._tracer, self._frames = graph, tracer, frames
        self._state = StateChanges(graph, tracer, frames)
        self._by_user = {read.name for read in tracer.reads.all if read.is_by_user}
        self._in_branches = tracer.branches.sources()
        self._in_use = self._in_branches | tracer.operands.sources() | tracer.none_tests.sources()
        for index, read in enumerate(tracer.reads.all):
            self._log(read, 1 << index)
        for module, name in tracer.reads.modules():
            self._watch_structure(module, name, trains)
        self.values = PythonValues(graph, self._watched)

    def _watch(self, variable: int, read: Read, text: str) -> WatchedValue:
        getter = getter_of(read, self._tracer.reads)
        self._watched.append(WatchedValue(variable, read.name, getter, text, is_mode(read)))
        return self._watched[-1]

    def _watch_structure(self, module: Any, name: str, trains: bool) -> None:
        """PyTorch reads these in C++, or by iterating."""
        reference, reads = weakref.ref(module), self._tracer.reads
        found = [
            (
                f"the class of {name}.{key}",
                key,
                Getter(_class_in_place, (weakref.ref(child), reference, key, type(child).__name__)),
            )
            for key, child in _compat.submodules(module).items()
            # A layer whose weights are freed is a dead input.
            if reads.existed(child) and not _compat.own_parameters(child) and not _compat.submodules(child)
        ]
        if type(module) is torch.nn.Sequential and reads.was_called(module):
            found.append((f"the length of {name}", "__len__", Getter(len, (weakref.proxy(module),))))
        if trains and _compat.own_parameters(module):
            getter = Getter(_requires_grad, (reference, _requires_grad(reference, ())))
            found.append((f"requires_grad of {name}", "requires_grad", getter))
        for title, key, getter in found:
            variable = variable_id(Read(title, getattr, (module, key)), reads)
            text = text_of_value(getter.function(*getter.arguments))
            log.current().value_read(self._graph, variable, title, text, _Kind.PLAIN, True, self._frames)
            self._watched.append(WatchedValue(variable, title, getter, text))

    def _log(self, read: Read, bit: int) -> None:
        reads = self._tracer.reads
        if bit & reads.only_written:
            self._log_added_to(read, bit)
        elif bit & self._tracer.draws.clocks:
            self._log_clock(read, bit)
        elif read.function is object:
            # A random number, or an iterator's next item.
            is_random = bit & self._tracer.draws.sources
            self._log_use(
                read, bit, _Kind.RANDOM if is_random else _Kind.ADVANCED, "its first item", "the next"
            )
        elif host_tensor := reads.versions.get(bit):
            if read.function is not id:
                self._log_host_tensor(read, bit, has_changed=version_of(host_tensor[0]) != host_tensor[1])
        elif is_mode(read):
            self._log_mode(read, bit)
        elif is_chosen_function(read):
            self._log_function(read, bit)
        elif read.name.startswith("the length of ") and read.name.endswith(("_forward_hooks", "_pre_hooks")):
            self._log_hooks(read)
        elif (
            type(read.value) is HeldTensors
            or read.value is None
            or read.value is ABSENT
            or bit & self._in_use
        ):
            now = without_tensors(read.again())
            if type(now) is HeldTensors:
                if now and read.name in self._by_user:
                    self._state.log_tensors(read, bit, now)
                self._log_arguments(read, bit, now)
            elif _native.same_value(read.value, now):
                self._log_unchanged(read, bit, now)
            elif read.name in self._by_user:
                self._log_changed(read, bit, now)

    def _branches(self, read: Read, bit: int) -> list[Place]:
        places = self._tracer.branches.of(bit) if bit & self._in_branches else []
        places += self._tracer.none_tests.of(bit) if read.value is None else []
        return [place for place in places if not _only_checks(place)]

    def _log_use(self, read: Read, bit: int, kind: _Kind, value: str, now: str = "") -> int | None:
        """Returns the variable's number, unless the value has steered nothing."""
        operands = self._tracer.operands.of(bit) if bit & self._in_use else []
        branches = [] if operands else self._branches(read, bit)
        if not (operands or branches):
            return None
        variable = variable_id(read, self._tracer.reads)
        stack = (operands or branches)[0].stack()
        log.current().value_read(self._graph, variable, read.name, value, kind, not operands, stack)
        if kind is _Kind.ADVANCED:
            log.current().value_changed(self._graph, variable, now, False)
        return variable

    def _log_unchanged(self, read: Read, bit: int, value: Any) -> None:
        is_programs = (
            read.name in self._by_user
            or id(read.table) in self._tracer.reads.owners
            or read.table is vars(os.environ).get("_data")
        )
        if not bit & self._in_use or not (is_programs or read.table is None):
            return
        if is_torch_function(value):
            return
        if value is ABSENT:
            self._log_default(read, bit)
            return
        if (text := text_of_value(value)) and (
            variable := self._log_use(read, bit, _Kind.PLAIN, text)
        ) is not None:
            if not self._has_graph_for_each(read.name):
                self._watch(variable, read, text)
            if read.function is local_value:
                self._log_parameters(
                    read, bit, lambda parameter: parameter.name == read.name and parameter.value is value
                )

    def _log_host_tensor(self, read: Read, bit: int, has_changed: bool) -> None:
        if not has_changed:
            self._log_unchanged(read, bit, read.again())
        elif not self._tracer.operands.of(bit):
            # An op that takes it gets a `host-tensor` finding.
            self._log_use(read, bit, _Kind.ADVANCED, "its first value", "the next")

    def _log_clock(self, read: Read, bit: int) -> None:
        if operands := self._tracer.operands.of(bit):
            variable = variable_id(read, self._tracer.reads)
            log.current().value_read(
                self._graph, variable, read.name, "earlier", _Kind.PLAIN, False, operands[0].stack()
            )
            log.current().value_changed(self._graph, variable, "later", False)

    def _log_default(self, read: Read, bit: int) -> None:
        """For a setting that is absent, as in `options.get("scale", 1.0)`, and may be given later."""
        defaults = [default for sources, default in self._tracer.reads.defaults.items() if sources & bit]
        text = text_of_value(defaults[0]) if defaults else ""
        if text and (variable := self._log_use(read, bit, _Kind.PLAIN, text)) is not None:
            self._watch(variable, read, text).default = text

    def _log_function(self, read: Read, bit: int) -> None:
        reads = self._tracer.reads
        if (place := reads.places.get(bit)) and read.again() is read.value:
            variable, text = variable_id(read, reads), text_of_value(read.value)
            log.current().value_read(self._graph, variable, read.name, text, _Kind.PLAIN, True, place.stack())
            self._watch(variable, read, text)

    def _log_arguments(self, read: Read, bit: int, now: HeldTensors) -> None:
        """For tensors and numbers in one list, as a wrapper passes its arguments on."""
        items = now.plain_items
        if (
            bit & self._in_use
            and items
            and type(read.value) is HeldTensors
            and read.value.plain_items == items
        ):
            self._log_parameters(
                read,
                bit,
                lambda parameter: (
                    type(parameter.value) is HeldTensors and parameter.value.plain_items == items
                ),
                is_list=True,
            )

    def _log_parameters(
        self, read: Read, bit: int, is_source: Callable[[Read], bool], is_list: bool = False
    ) -> None:
        """A function around the capture was given the value, and may be given another when it replays."""
        places = self._tracer.operands.of(bit) or self._branches(read, bit)
        for parameter in filter(is_source, self._tracer.parameters if places else ()):
            if parameter is not read or is_list:
                getter = Getter(plain_items_of_local if is_list else local_value, parameter.arguments)
                variable, text = (
                    variable_id(parameter, self._tracer.reads),
                    text_of_value(getter.function(*getter.arguments)),
                )
                is_branch = not self._tracer.operands.of(bit)
                log.current().value_read(
                    self._graph, variable, parameter.name, text, _Kind.PLAIN, is_branch, places[0].stack()
                )
                self._watched.append(WatchedValue(variable, parameter.name, getter, text))

    def _log_mode(self, read: Read, bit: int) -> None:
        reads = self._tracer.reads
        rates = [(read.table or {}).get(name) for name in ("p", "dropout")]
        if read.name not in self._by_user and any(type(rate) in (int, float) and rate == 0 for rate in rates):
            return
        variable, place, text = variable_id(read, reads), reads.places.get(bit), str(read.again())
        stack = place.stack() if place else self._frames
        log.current().value_read(self._graph, variable, read.name, text, _Kind.MODE, True, stack)
        self._watch(variable, read, text)

    def _log_hooks(self, read: Read) -> None:
        name = read.name.removeprefix("the length of ").rpartition(".")[0]
        # A graphed module's own hooks run around its replays.
        if name and "backward" not in read.name and self._frames[-1].function != "make_graphed_callables":
            variable, text = variable_id(read, self._tracer.reads), str(read.again())
            log.current().value_read(self._graph, variable, name, text, _Kind.HOOKS, True, self._frames)
            self._watch(variable, read, text)

    def _log_added_to(self, read: Read, bit: int) -> None:
        """A list in an object that each call adds to and then uses whole, as a cache of keys may be."""
        writes = self._tracer.writes.of(bit & ~self._tracer.reads.emptied) if bit & self._in_use else []
        if (
            "." in read.name
            and writes
            and len(writes[0].stack()) > len(self._frames)
            and read.again() != read.value
        ):
            self._log_use(read, bit, _Kind.ADVANCED, str(read.value), str(read.again()))

    def _log_changed(self, read: Read, bit: int, now: Any) -> None:
        then, text = text_of_value(read.value), text_of_value(now)
        branches = self._branches(read, bit)
        is_only_counted = read.name.startswith("the length of ") and not self._tracer.operands.of(bit)
        # Where there was nothing, the code has stored what it would compute again.
        if not then or not text or read.value is None or read.value is ABSENT or is_only_counted:
            return
        if read.value == 0 and read.name.isidentifier() and self._counts_a_loop(read.name):
            return
        if type(now) is bool and branches and self._state.log_set_up(read, branches[0]):
            return
        if (variable := self._log_use(read, bit, _Kind.ADVANCED, then, text)) is not None:
            self._watch(variable, read, text).before_capture = then

    def _has_graph_for_each(self, variable: str) -> bool:
        """Whether only a loop sets the variable, and each of its turns comes to this capture."""
        stores = (
            [node for node, _ in stores_of(self._frames[-1], variable)] if variable.isidentifier() else []
        )
        return (
            len(stores) == 1
            and isinstance(stores[0], ast.For)
            and any(isinstance(node, ast.With) and lines_of(node) == self._lines for node in stores[0].body)
            and not any(isinstance(node, ast.Continue) for node in ast.walk(stores[0]))
        )

    def _counts_a_loop(self, variable: str) -> bool:
        """As `i += 1` does in a loop of the capturing block, which the graph unrolls."""
        return any(
            loop and lines_of(loop)[0] in self._lines for _, loop in stores_of(self._frames[-1], variable)
        )
