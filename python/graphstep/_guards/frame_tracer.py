"""Following one frame, instruction by instruction.

Every value on its stack or in its variables has its sources: an integer with a bit for each `Read`. A tensor
on the device has none, since a graph follows its values.
"""

import contextvars
import enum
import functools
import math
import operator
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from types import BuiltinFunctionType, CellType, CodeType, FrameType, MethodType, MethodWrapperType
from typing import TYPE_CHECKING, Any

import torch

from graphstep import _native
from graphstep._frames import owner_of
from graphstep._guards import repeated_calls
from graphstep._guards.bytecode import Instruction, bytecode_of
from graphstep._guards.compiled_frames import GuardedValues
from graphstep._guards.places import Place
from graphstep._guards.random_draws import picks_layer_or_tensor
from graphstep._guards.reads import CONTAINERS, is_tensor
from graphstep._slots import PLAIN_TYPES

if TYPE_CHECKING:
    from graphstep._guards.tracer import Tracer

MOST_INSTRUCTIONS = 20_000_000
_SCHEDULERS = f"{os.path.dirname(torch.__file__)}/optim/lr_scheduler.py"

_READ_NOTHING = {"isinstance", "issubclass", "type", "id", "callable", "super", "print"}
_READ_ATTRIBUTE = {"getattr", "hasattr", "__getattribute__"}
_READ_ITEM = {"get", "__getitem__", "__contains__", "setdefault"}
_READ_SHALLOWLY = {"items", "keys", "values", "iter", "enumerate", "zip", "reversed", "list", "tuple", "copy"}
_ADD_OR_REMOVE = {"append", "appendleft", "extend", "insert", "add", "update", "clear", "discard"}
_COMPUTING = ("BINARY_", "UNARY_", "FORMAT_", "CONVERT_VALUE", "COMPARE_OP", "CALL_INTRINSIC_")
_COLLECTING = ("LIST_APPEND", "LIST_EXTEND", "SET_ADD", "SET_UPDATE", "MAP_ADD", "DICT_MERGE", "DICT_UPDATE")


@dataclass(slots=True)
class _Running:
    """An instruction whose result is not there yet. It holds none of its operands, which may be freed."""

    instruction: Instruction
    sources: int
    # Whether it is an operator or a function that may turn out to be an op.
    computes: bool = False
    takes_device_tensor: bool = False
    takes_host_tensor: bool = False
    # By `id`, for the function that it calls.
    operands: dict[int, int] = field(default_factory=dict)
    returned: int | None = None
    has_result: bool = True
    # Of a function in C, which may call Python and yet make its result from its arguments.
    is_builtin: bool = False
    on_result: Callable[[Any], int] | None = None


class TracedCode:
    """What following a function needs to know of its code, worked out once."""

    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.instructions, self.first_slot = bytecode_of(code)
        self.handlers = {offset: _handler_of(found.name) for offset, found in self.instructions.items()}
        self.is_users = owner_of(code.co_filename) == "user" or code.co_filename == _SCHEDULERS
        count = code.co_argcount + code.co_kwonlyargcount + (code.co_flags >> 2 & 3).bit_count()
        self.parameters = code.co_varnames[:count]


class FrameTracer:
    def __init__(self, tracer: "Tracer", frame: FrameType) -> None:
        self.tracer, self._reads, self._code = tracer, tracer.reads, frame.f_code
        traced = tracer.traced_code(self._code)
        self._instructions, self._handlers = traced.instructions, traced.handlers
        self._first_slot, self._is_users = traced.first_slot, traced.is_users
        self._caller = tracer.frames[-1].place() if tracer.frames else None
        self._stack = [0] * (self._code.co_stacksize + 2)
        self._variables: dict[Any, int] = {}
        self._latest: Instruction | None = None
        self._offset = -1
        self._returning = 0
        self.running: _Running | None = None
        self.repeat_key: tuple[Any, ...] | None = None
        self._take_arguments(frame, traced.parameters, tracer.frames[-1].running if tracer.frames else None)

    def _take_arguments(self, frame: FrameType, names: tuple[str, ...], call: _Running | None) -> None:
        code = self._code
        for index, name in enumerate(names):
            for slot in _native.frame_slots(frame, index, 1):
                is_cell = type(slot) is CellType and name in code.co_cellvars
                value = slot.cell_contents if is_cell else slot
                if index == 0 and self._reads.existed(value):
                    # C finds special methods and inherited ones with no instruction to show it.
                    self._reads.class_attribute(type(value), code.co_name)
                if call is not None:
                    # A generator expression is given its iterator as ".0".
                    is_data = type(value) in (int, float, bool, tuple, list, dict) or name == ".0"
                    self._variables[name] = call.operands.get(id(value), call.sources if is_data else 0)
                    if is_cell:
                        self._reads.store(slot, None, self._variables[name])

    def join_running(self, frame: FrameType, variables: dict[str, int]) -> None:
        """For a frame that began before the tracing did. `variables` are the sources of its own."""
        self._variables = dict(variables)
        self._latest = self._instructions[
            max(offset for offset in self._instructions if offset <= frame.f_lasti)
        ]

    def read_guarded_values(self, frame: FrameType) -> None:
        """For code that Dynamo has rewritten. The values are constants of its kernels."""
        variables, names = dict(self._variables), self._code.co_freevars
        first = self._first_slot - len(names)
        for index, name in enumerate(names):
            for cell in _native.frame_slots(frame, first + index, 1):
                variables[name] = self._reads.cell(cell, name)
        self._reads.by_user = True
        for line, sources in GuardedValues(self._reads, frame, variables).sources().items():
            place = self.place()._replace(line=line) if line else self._caller or self.place()
            self.tracer.operands.add(sources, functools.partial(Place, *place))

    def place(self) -> Place:
        line = self._latest.line if self._latest else self._code.co_firstlineno
        return Place(self._caller, self._code, line, _native.recorder_position())

    def take_result(self, callee: FrameType, sources: int) -> None:
        caller = callee.f_back
        while caller and caller.f_trace is None and id(caller.f_code) in repeated_calls.CODES:
            caller = caller.f_back
        if self.running and caller and caller.f_code is self._code:
            self.running.returned = (self.running.returned or 0) | sources
        elif self.running:
            self.running.sources |= sources

    def on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self.tracer.gap:
            return None
        if event == "opcode":
            self.step_to_instruction(frame, frame.f_lasti)
        elif event == "exception":
            self.running = None
        elif event == "return" and self.tracer.frames and self.tracer.frames[-1] is self:
            self.tracer.frames.pop()
            if self.repeat_key:
                self.tracer.repeated_calls.note_result(self.repeat_key, self._returning)
            if self.tracer.frames:
                self.tracer.frames[-1].take_result(frame, self._returning)
        return frame.f_trace

    def step_to_instruction(self, frame: FrameType, offset: int) -> None:
        """Before the instruction at `offset` runs."""
        tracer, stack = self.tracer, self._stack
        if tracer.gap:
            return
        try:
            instruction = self._instructions[offset]
            is_extended, self._offset = instruction is self._latest and offset > self._offset, offset
            if is_extended:
                return
            depth = instruction.depth
            self._reads.by_user = self._is_users
            if running := self.running:
                self.running = None
                if running.has_result and depth == running.instruction.depth_after:
                    stack[depth - 1] = self._result_sources(frame, running)
            self._latest = instruction
            while depth < instruction.depth_after:
                stack[depth] = 0
                depth += 1
            if handler := self._handlers[offset]:
                handler(self, frame, instruction)
        except Exception as error:
            tracer.give_up(f"graphstep raised {error!r} in {self._code.co_qualname}")
        tracer.instructions += 1
        if tracer.instructions > MOST_INSTRUCTIONS:
            tracer.give_up(f"it runs more than {MOST_INSTRUCTIONS:,} Python instructions")

    def _values(self, frame: FrameType, depth: int, count: int) -> tuple[Any, ...]:
        """The `count` values below `depth`, less the empty slot that a call may have."""
        return _native.frame_slots(frame, self._first_slot + depth - count, count)

    def _sources(self, depth: int, count: int) -> int:
        return functools.reduce(operator.or_, self._stack[depth - count : depth], 0)

    def _result_sources(self, frame: FrameType, running: _Running) -> int:
        slot = self._first_slot + running.instruction.depth_after - 1
        (result,) = _native.frame_slots(frame, slot, 1) or (None,)
        is_in_c = running.returned is None
        keeps_sources = is_in_c or running.is_builtin or not running.computes
        sources = (running.returned or 0) | (running.sources if keeps_sources else 0)
        sources |= running.on_result(result) if running.on_result else 0
        is_op = running.computes and is_in_c
        if not is_tensor(result):
            if not (is_op and running.takes_device_tensor):
                return sources
        elif self.tracer.is_on_host(result):
            own = self._reads.host_tensor(result) if self._reads.existed(result) else 0
            # An op that returns a tensor which was there before has written it.
            self._wrote(own if is_op else 0)
            return sources | own
        elif is_op and running.takes_host_tensor and not running.takes_device_tensor:
            self.tracer.host_scalars[id(result)] = result
            return sources
        elif not is_op:
            return 0
        if sources:
            self.tracer.operands.add(sources, self.place)
        return 0

    def _compute(self, frame: FrameType, at: Instruction, count: int, read: int = 0) -> _Running:
        running = self.running = _Running(at, read, True)
        operands = running.operands
        for slot in range(at.depth - count, at.depth):
            for value in _native.frame_slots(frame, self._first_slot + slot, 1):
                if is_tensor(value):
                    if not self.tracer.is_on_host(value):
                        running.takes_device_tensor = True
                        continue
                    running.takes_host_tensor = True
                running.sources |= (sources := self._stack[slot])
                operands[id(value)] = operands.get(id(value), 0) | sources
        return running

    def _branch(self, sources: int) -> None:
        if sources and self._is_users:
            self.tracer.branches.add(sources, self.place)

    def load_variable(self, frame: FrameType, at: Instruction) -> None:
        self._stack[at.depth] = self._variables.get(at.argument, 0)

    def store_variable(self, frame: FrameType, at: Instruction) -> None:
        self._variables[at.argument] = self._stack[at.depth - 1]

    def move_variables(self, frame: FrameType, at: Instruction) -> None:
        """One instruction may load or store two."""
        names = at.argument if isinstance(at.argument, tuple) else (at.argument,)
        depth = at.depth
        for is_load, name in zip(_loads_in(at.name), names, strict=True):
            if is_load:
                self._stack[depth] = self._variables.get(name, 0)
            else:
                self._variables[name] = self._stack[depth - 1]
            depth += 1 if is_load else -1

    def load_global(self, frame: FrameType, at: Instruction) -> None:
        sources = self._reads.global_variable(frame.f_globals, str(at.argument))
        self.running = _Running(at, sources)

    def store_global(self, frame: FrameType, at: Instruction) -> None:
        self._wrote(self._reads.store(frame.f_globals, at.argument, self._stack[at.depth - 1]))

    def store_name(self, frame: FrameType, at: Instruction) -> None:
        """A class's body has variables of its own."""
        if self._code.co_name == "<module>":
            self.store_global(frame, at)

    def load_cell(self, frame: FrameType, at: Instruction) -> None:
        (cell,) = _native.frame_slots(frame, at.number, 1)
        self.running = _Running(at, self._reads.cell(cell, str(at.argument)))

    def store_cell(self, frame: FrameType, at: Instruction) -> None:
        (cell,) = _native.frame_slots(frame, at.number, 1)
        self._wrote(self._reads.store(cell, None, self._stack[at.depth - 1]))

    def import_module(self, frame: FrameType, at: Instruction) -> None:
        def on_result(module: Any) -> int:
            self._reads.add_existing(module, str(at.argument))
            return 0

        self.running = _Running(at, 0, on_result=on_result)

    def import_from(self, frame: FrameType, at: Instruction) -> None:
        (module,) = self._values(frame, at.depth, 1)
        self.running = _Running(at, self._reads.attribute(module, str(at.argument)))

    def load_attribute(self, frame: FrameType, at: Instruction) -> None:
        (owner,), inherited = self._values(frame, at.depth, 1), self._stack[at.depth - 1]
        name = str(at.argument)
        if name in ("stride", "is_contiguous", "storage_offset", "as_strided") and self._is_users:
            self.tracer.asks_for_strides = True
        if inherited and is_tensor(owner) and not self.tracer.is_on_host(owner):
            inherited = 0
        sources = self._reads.attribute(owner, name) | inherited
        if at.depth_after > at.depth:
            # A method and its object, in an order that depends on the release.
            self._stack[at.depth] = self._stack[at.depth - 1] = inherited if is_tensor(owner) else sources
        else:
            self.running = _Running(at, sources)

    def store_attribute(self, frame: FrameType, at: Instruction) -> None:
        (value, owner), sources = self._values(frame, at.depth, 2), self._stack[at.depth - 2]
        self._wrote(self._reads.store_attribute(owner, str(at.argument), sources))
        self.running = _Running(at, 0, operands={id(value): sources}, has_result=False)

    def _wrote(self, sources: int) -> None:
        if self._is_users:
            self.tracer.writes.add(sources, self.place)

    def load_item(self, frame: FrameType, at: Instruction) -> None:
        container, key = self._values(frame, at.depth, 2)
        is_lookup = issubclass(type(container), (*CONTAINERS, tuple))
        running = self._compute(frame, at, 2, self._reads.item(container, key) | self._reads.contents(key))
        if is_lookup:
            # The index picks a layer or a tensor, as a branch would.
            def on_result(item: Any) -> int:
                if type(item) not in PLAIN_TYPES:
                    self._branch(index_sources)
                return 0

            index_sources, running.computes, running.on_result = self._stack[at.depth - 1], False, on_result

    def store_item(self, frame: FrameType, at: Instruction) -> None:
        count = at.depth - at.depth_after
        value, container, key = self._values(frame, at.depth, count)[:3]
        self.running = _Running(at, 0, operands={id(value): self._stack[at.depth - count]}, has_result=False)
        if is_tensor(container):
            if not self.tracer.is_on_host(container):
                self.tracer.operands.add(self._sources(at.depth, count), self.place)
            self._reads.contents((value, key))
        elif type(key) in PLAIN_TYPES:
            written = self._reads.store(container, key, self._stack[at.depth - count])
            self._wrote(written | self._reads.add_to(container, 0))

    def contains(self, frame: FrameType, at: Instruction) -> None:
        key, container = self._values(frame, at.depth, 2)
        is_dict = issubclass(type(container), dict)
        sources = self._reads.item(container, key) if is_dict else self._reads.contents(container)
        # Whether a key is there does not depend on its value.
        is_there = is_dict and type(key) in PLAIN_TYPES and dict.__contains__(container, key)
        self._compute(frame, at, 2, 0 if is_there else sources)

    def compute(self, frame: FrameType, at: Instruction) -> None:
        count = at.depth - at.depth_after + 1
        operands = self._values(frame, at.depth, count)
        running = self._compute(frame, at, count, self._reads.contents(operands))
        if at.name == "COMPARE_OP" and self.tracer.draws.is_foregone(*operands):
            running.sources &= ~self.tracer.draws.sources

    def build(self, frame: FrameType, at: Instruction) -> None:
        self._stack[at.depth_after - 1] = self._sources(at.depth, at.depth - at.depth_after + 1)

    def collect(self, frame: FrameType, at: Instruction) -> None:
        count = at.depth - at.depth_after
        sources = self._sources(at.depth, count)
        if at.name.endswith(("EXTEND", "UPDATE", "MERGE")):
            sources |= self._reads.contents(self._values(frame, at.depth, 1)[0], levels=1)
        self._stack[at.depth_after - at.number] |= sources

    def unpack(self, frame: FrameType, at: Instruction) -> None:
        (container,) = self._values(frame, at.depth, 1)
        sources = self._stack[at.depth - 1] | self._reads.contents(container, levels=1)
        for slot in range(at.depth - 1, at.depth_after):
            self._stack[slot] = sources

    def match(self, frame: FrameType, at: Instruction) -> None:
        """The instructions of `match` that look into their subject."""
        count = {"MATCH_CLASS": 3, "MATCH_KEYS": 2}.get(at.name, 1)
        subject, *_, last = self._values(frame, at.depth, count) * (2 if count == 1 else 1)
        sources = self._sources(at.depth, count) | self._reads.contents(subject)
        for name in (*last, *getattr(type(subject), "__match_args__", ())) if count == 3 else ():
            sources |= self._reads.attribute(subject, name)
        self._stack[at.depth_after - 1] = sources

    def next_item(self, frame: FrameType, at: Instruction) -> None:
        iterator = self._values(frame, at.depth, 1)[-1:]
        sources = self._sources(at.depth, 1) | sum(map(self._advance, iterator))
        self._branch(sources)
        self.running = _Running(at, sources)

    def _advance(self, iterator: Any) -> int:
        """An iterator that outlives the call gives the next call other values."""
        if not self._reads.existed(iterator) or _is_python(getattr(type(iterator), "__next__", None)):
            return 0
        source = self._reads.note_source(self._reads.name_of(iterator))
        self._wrote(source)
        return source

    def test(self, frame: FrameType, at: Instruction) -> None:
        (value,) = self._values(frame, at.depth, 1)
        self._stack[at.depth - 1] |= self._reads.length(value)
        if "JUMP" in at.name:
            self._branch(self._stack[at.depth - 1])

    def test_for_none(self, frame: FrameType, at: Instruction) -> None:
        self._tested_for_none(self._stack[at.depth - 1])

    def _tested_for_none(self, sources: int) -> None:
        if self._is_users and self.tracer.none_tests is not None:
            self.tracer.none_tests.add(sources, self.place)

    def identical(self, frame: FrameType, at: Instruction) -> None:
        """A counter is never None, but a flag may be True, and a mode any member of its enum."""
        values = self._values(frame, at.depth, 2)
        if any(value is None for value in values):
            self._tested_for_none(self._sources(at.depth, 2))
        are_flags = all(issubclass(type(value), bool | enum.Enum) for value in values)
        self._stack[at.depth - 2] = self._sources(at.depth, 2) if are_flags else 0

    def copy(self, frame: FrameType, at: Instruction) -> None:
        self._stack[at.depth] = self._stack[at.depth - at.number]

    def swap(self, frame: FrameType, at: Instruction) -> None:
        stack, top, other = self._stack, at.depth - 1, at.depth - at.number
        stack[top], stack[other] = stack[other], stack[top]

    def leave(self, frame: FrameType, at: Instruction) -> None:
        self._returning = self._stack[at.depth - 1]

    def call(self, frame: FrameType, at: Instruction) -> None:
        count = at.depth - at.depth_after + 1
        function, *arguments = self._values(frame, at.depth, count)
        if at.name == "CALL_KW":
            arguments.pop()
        elif at.name == "CALL_FUNCTION_EX":
            packed, *keywords = arguments
            self._stack[at.depth - 1] |= self._reads.contents(tuple(arguments), levels=2)
            arguments = [*(packed if type(packed) in (tuple, list) else ()), *keywords]
        self._reads.function(function)
        if type(function) in (BuiltinFunctionType, MethodWrapperType, MethodType):
            is_method = function.__self__ is not None and not isinstance(function.__self__, type(sys))
            arguments[:0] = [function.__self__] * is_method
        name = _name_of(function)
        if name == "set_trace" or (function is breakpoint and not self.tracer.skips_breakpoints):
            self.tracer.make_way_for_debugger()
        running = self._compute(frame, at, count)
        running.on_result = self.tracer.draws.watch_call(function, name, arguments)
        if picks_layer_or_tensor(name, arguments):
            running.on_result = functools.partial(self._branch_on_result, running.on_result)
        if not _is_python(function):
            running.is_builtin = True
            self._call_c(running, function, name, arguments)

    def _branch_on_result(self, sources_of: Callable[[Any], int], result: Any) -> int:
        self._branch(sources := sources_of(result))
        return sources

    def _call_c(self, running: _Running, function: Any, name: str, arguments: list[Any]) -> None:
        reads = self._reads
        first, second = [*arguments, None, None][:2]
        is_container = issubclass(type(first), CONTAINERS)
        if name in _READ_NOTHING and not hasattr(function, "__objclass__"):
            running.sources, running.computes = 0, False
        elif name in _READ_ATTRIBUTE and type(second) is str:
            sources = self._with_default(reads.attribute(first, second), arguments)
            running.sources, running.computes = 0 if name == "hasattr" else sources | running.sources, False
        elif name in ("setattr", "__setattr__") and type(second) is str:
            self._wrote(reads.store_attribute(first, second, running.operands.get(id(arguments[-1]), 0)))
            running.computes = False
        elif type(function) is operator.attrgetter:
            for path in function.__reduce__()[1]:
                running.sources |= self._attribute_path(first, path)
        elif name in ("vars", "__reduce_ex__") and reads.existed(first):
            running.sources |= reads.contents(reads.attribute_table(first), levels=1)
        elif type(first) is contextvars.ContextVar and name == "get" and reads.existed(first):
            running.sources |= reads.call_result(first, contextvars.ContextVar.get, first, None)
        elif name in ("next", "__next__"):
            running.sources, running.computes = running.sources | self._advance(first), False
        elif name in ("len", "bool") and is_container:
            running.sources |= reads.length(first)
        elif is_container and name in _ADD_OR_REMOVE:
            sources = running.sources | reads.contents(tuple(arguments[1:]), levels=2)
            self._wrote(changed := reads.add_to(first, sources))
            reads.emptied |= changed if name == "clear" else 0
            running.computes = False
        elif is_container and name in _READ_ITEM:
            running.sources |= self._with_default(reads.item(first, second), arguments)
            running.computes = False
        else:
            levels = 2 if name in _READ_SHALLOWLY else math.inf
            running.sources |= reads.contents(tuple(arguments), levels)
            if is_container and name.startswith(("pop", "rotate", "remove")):
                self._wrote(reads.add_to(first, 0))

    def _with_default(self, sources: int, arguments: list[Any]) -> int:
        """Notes the default of a lookup, if it has one."""
        if (
            sources
            and self._is_users
            and len(arguments) == 3
            and type(arguments[2]) in (bool, int, float, str)
        ):
            self._reads.defaults.setdefault(sources, arguments[2])
        return sources

    def _attribute_path(self, owner: Any, path: str) -> int:
        sources = 0
        for name in path.split("."):
            sources |= self._reads.attribute(owner, name)
            owner = getattr(owner, name, None)
        return sources


@functools.cache
def _loads_in(name: str) -> list[bool]:
    """For each variable that the instruction moves, whether it loads it."""
    return [word == "LOAD" for word in name.split("_") if word in ("LOAD", "STORE")]


def _is_python(function: Any) -> bool:
    """Whether the tracer will see what it does with its arguments."""
    function = function.__func__ if type(function) is MethodType else function
    if issubclass(type(function), torch.nn.Module):
        return True
    return type(function) is type(_is_python) and owner_of(function.__code__.co_filename) != "graphstep"


def _name_of(function: Any) -> str:
    """Without running a `__getattr__` of the user's."""
    kind = type(function)
    is_routine = kind is type or kind.__module__ == "builtins" or kind.__name__.startswith("cython_function")
    return str(getattr(function, "__name__", "")) if is_routine else ""


@functools.cache
def _handler_of(name: str) -> Callable[[FrameTracer, FrameType, Instruction], None] | None:
    tracer = FrameTracer
    if name in ("LOAD_FAST", "STORE_FAST"):
        return tracer.load_variable if name == "LOAD_FAST" else tracer.store_variable
    by_prefix: list[tuple[str | tuple[str, ...], Any]] = [
        (("LOAD_FAST", "STORE_FAST"), tracer.move_variables),
        (("LOAD_GLOBAL", "LOAD_NAME"), tracer.load_global),
        ("STORE_GLOBAL", tracer.store_global),
        ("STORE_NAME", tracer.store_name),
        ("LOAD_DEREF", tracer.load_cell),
        ("STORE_DEREF", tracer.store_cell),
        ("IMPORT_NAME", tracer.import_module),
        ("IMPORT_FROM", tracer.import_from),
        (("LOAD_ATTR", "LOAD_METHOD"), tracer.load_attribute),
        ("STORE_ATTR", tracer.store_attribute),
        ("BINARY_SUBSCR", tracer.load_item),
        (("STORE_SUBSCR", "STORE_SLICE"), tracer.store_item),
        ("CONTAINS_OP", tracer.contains),
        (("POP_JUMP_IF_NO", "POP_JUMP_FORWARD_IF_NO", "POP_JUMP_BACKWARD_IF_NO"), tracer.test_for_none),
        (("POP_JUMP", "JUMP_IF", "TO_BOOL", "UNARY_NOT"), tracer.test),
        (_COMPUTING, tracer.compute),
        ("CALL", tracer.call),
        ("BUILD_", tracer.build),
        (_COLLECTING, tracer.collect),
        (("UNPACK_", "GET_ITER", "GET_YIELD_FROM_ITER"), tracer.unpack),
        (("MATCH_CLASS", "MATCH_KEYS", "GET_LEN"), tracer.match),
        ("FOR_ITER", tracer.next_item),
        ("IS_OP", tracer.identical),
        ("COPY_FREE_VARS", None),
        ("COPY", tracer.copy),
        ("SWAP", tracer.swap),
        (("RETURN_VALUE", "YIELD_VALUE"), tracer.leave),
    ]
    return next((handler for prefix, handler in by_prefix if name.startswith(prefix)), None)
