"""The part of a Triton kernel that computes its addresses and masks.

Run alone, it tells which bytes of each tensor a launch uses, even of a captured one that has not run.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from graphstep._compiled.triton_ir import ACCESSES, ENDS, Program

Instruction = dict[str, Any]
Region = list[dict[str, Any]]
_COMBINING = ("tt.reduce", "tt.scan")


def _instructions(region: Region) -> Iterator[Instruction]:
    for block in region:
        for instruction in block["instructions"]:
            yield instruction
            for inner in instruction.get("regions", ()):
                yield from _instructions(inner)


def _is_access(instruction: Instruction) -> bool:
    return bool(instruction["name"].startswith(ACCESSES))


def _pointers_and_mask(access: Instruction) -> list[int]:
    operands, name = access["operands"], access["name"]
    mask = operands[1:2] if name.startswith("tt.load") else [] if name == "tt.atomic_cas" else operands[2:3]
    return [operands[0], *mask]


def _conditions(instruction: Instruction) -> list[int]:
    count = {"scf.for": 3, "scf.if": 1, "scf.condition": 1, "cf.cond_br": 1}.get(instruction["name"], 0)
    return list(instruction["operands"][:count])


def _needed_for(values: Iterable[int], program: Program) -> set[int]:
    needed = set(values)
    pending = list(needed)
    while pending:
        fresh = program.sources[pending.pop()] - needed
        needed |= fresh
        pending += fresh
    return needed


def _cut_down(region: Region, needed: set[int], indexed: set[int]) -> Region:
    def keep(instruction: Instruction) -> Iterator[Instruction]:
        name = instruction["name"]
        if _is_access(instruction):
            for parameter in set(instruction["numbers"]) - indexed:
                numbers = [parameter, int(name != "tt.store"), int(not name.startswith("tt.load"))]
                yield {"name": "reach", "operands": _pointers_and_mask(instruction), "numbers": numbers}
        elif "regions" in instruction and name not in _COMBINING:
            yield instruction | {
                "regions": [_cut_down(inner, needed, indexed) for inner in instruction["regions"]]
            }
        elif name in ENDS or needed.intersection(instruction.get("results", ())):
            yield instruction

    return [
        block | {"instructions": [kept for one in block["instructions"] for kept in keep(one)]}
        for block in region
    ]


def address_fields(program: Program) -> dict[str, Any]:
    """`addresses` and `indexed_parameters` of core/triton/program.h."""
    body = program.fields["body"]
    everything = list(_instructions(body))
    unknown = {
        result
        for one in everything
        if _is_access(one) or one["name"] in _COMBINING
        for result in one["results"]
    }
    control = _needed_for((value for one in everything for value in _conditions(one)), program)
    if control & unknown:
        return {}
    accesses = [
        (one["numbers"], _needed_for(_pointers_and_mask(one), program))
        for one in everything
        if _is_access(one)
    ]
    indexed = {
        parameter
        for parameters, needed in accesses
        if needed & unknown or len(parameters) > 1
        for parameter in parameters
    }
    needed = control.union(*(needed for parameters, needed in accesses if set(parameters) - indexed))
    return {"addresses": _cut_down(body, needed, indexed), "indexed_parameters": sorted(indexed)}
