"""A function's instructions, and where each has its operands. Bytecode changes with every Python release."""

import dis
import functools
from types import CodeType
from typing import NamedTuple

_ENDS = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"}
_ALWAYS_JUMPS = {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}


class Instruction(NamedTuple):
    name: str
    # The name, constant or operator that it refers to, and the number that stands for that.
    argument: object
    number: int
    line: int
    # The height of the value stack before it, and after it unless it jumps.
    depth: int
    depth_after: int


class Bytecode(NamedTuple):
    # By offset. An `EXTENDED_ARG` stands for the instruction that it extends.
    instructions: dict[int, Instruction]
    # How many variables come before the value stack in a frame.
    variables: int


def _effect(instruction: dis.Instruction, jump: bool) -> int:
    # `dis` counts these as the compiler does, and not as they run.
    if instruction.opname == "RETURN_GENERATOR":
        return 1
    if instruction.opname == "PRECALL":
        return 0
    if instruction.opname == "CALL":
        return -1 - (instruction.arg or 0)
    return dis.stack_effect(instruction.opcode, instruction.arg, jump=jump)


def _depths(code: CodeType, listed: list[dis.Instruction]) -> dict[int, int]:
    """By position in `listed`, for those that can be reached."""
    position_of = {instruction.offset: position for position, instruction in enumerate(listed)}
    handlers = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    pending = [(position_of[entry.target], entry.depth + entry.lasti + 1) for entry in handlers] + [(0, 0)]
    depths: dict[int, int] = {}
    while pending:
        position, depth = pending.pop()
        if depths.get(position, depth) != depth or not 0 <= depth <= max(code.co_stacksize, 1):
            raise ValueError(f"the bytecode of {code.co_qualname} is not understood")
        if position in depths:
            continue
        depths[position], instruction = depth, listed[position]
        if instruction.opcode in _JUMPS:
            pending.append((position_of[instruction.argval], depth + _effect(instruction, jump=True)))
        if instruction.opname not in _ENDS and instruction.opname not in _ALWAYS_JUMPS:
            pending.append((position + 1, depth + _effect(instruction, jump=False)))
    return depths


@functools.lru_cache(maxsize=4096)
def bytecode_of(code: CodeType) -> Bytecode:
    """Raises `ValueError` unless every way to an instruction gives the stack the same height."""
    listed = list(dis.get_instructions(code))
    depths = _depths(code, listed)
    instructions: dict[int, Instruction] = {}
    for position in sorted(depths, reverse=True):
        found, depth = listed[position], depths[position]
        if found.opname == "EXTENDED_ARG":
            instructions[found.offset] = instructions[listed[position + 1].offset]
            continue
        name = "BINARY_SUBSCR" if (found.opname, found.argrepr) == ("BINARY_OP", "[]") else found.opname
        line = (found.positions and found.positions.lineno) or code.co_firstlineno
        after = depth + _effect(found, jump=False)
        instructions[found.offset] = Instruction(name, found.argval, found.arg or 0, line, depth, after)
    return Bytecode(instructions, len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars))
