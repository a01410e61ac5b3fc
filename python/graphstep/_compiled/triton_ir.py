"""Reading the text of Triton's IR, for core/triton and to see what a kernel reads and writes."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from graphstep._frames import Frame

_STRING = r'"(?:[^"\\]|\\.)*"'
_VALUE = r"%[\w$.-]+(?:#\d+)?"
_TYPE = re.compile(r"(?:tensor<((?:\d+x)*)|(?<!\w))(?:!tt\.ptr<(\w+)[^>]*>|(![\w.]+|(?:[su]?i|b?f|tf)\d\w*))")
_LOCATION = re.compile(rf"\s*loc\((?:{_STRING}|[^()\"]|\((?:{_STRING}|[^()\"]|\([^()]*\))*\))*\)")
_OPERATION = re.compile(r'(?:(%.*?) = )?"?([a-z]\w*\.[\w.]+)"?(.*)')

ENDS = (
    "scf.yield",
    "scf.condition",
    "tt.return",
    "tt.reduce.return",
    "tt.scan.return",
    "cf.br",
    "cf.cond_br",
)
_WITHOUT_EFFECT = ("ttg.barrier", "gpu.barrier", "llvm.intr.assume")
ACCESSES = ("tt.load", "tt.store", "tt.atomic_rmw", "tt.atomic_cas")
_RENAMED = {
    **dict.fromkeys(("tt.splat", "tt.unsplat", "tt.expand_dims", "tt.reshape"), "reshape"),
    **dict.fromkeys(("arith.extsi", "arith.trunci", "arith.extf", "arith.truncf", "tt.fp_to_fp"), "convert"),
    **dict.fromkeys(("tt.int_to_ptr", "tt.ptr_to_int"), "convert"),
    **dict.fromkeys(("tt.bitcast", "arith.bitcast"), "bitcast"),
    "arith.maxnumf": "libdevice fmax",
    "arith.minnumf": "libdevice fmin",
    "arith.remf": "libdevice fmod",
    "math.absf": "libdevice fabs",
    "math.absi": "math.absi",
    "tt.precise_sqrt": "libdevice sqrt",
    "tt.precise_divf": "arith.divf",
}
# By the name in libdevice or in PTX, less its type and rounding.
_FUNCTIONS = {
    "add": "arith.addf",
    "sub": "arith.subf",
    "mul": "arith.mulf",
    "div": "arith.divf",
    "divide": "arith.divf",
    "neg": "arith.negf",
    "ex2": "libdevice exp2",
    "lg2": "libdevice log2",
    "finite": "libdevice isfinite",
    "umulhi": "tt.mulhiui",
    "float_as_int": "bitcast",
    "int_as_float": "bitcast",
    "float_as_uint": "bitcast",
    "uint_as_float": "bitcast",
    "mov": "bitcast",
}


class UnreadableError(Exception):
    """The message completes "the kernel ..."."""


@dataclass
class Program:
    # The fields of `Program` in core/triton/program.h.
    fields: dict[str, Any]
    parameter_count: int
    # Positions among the parameters.
    read: set[int]
    written: set[int]
    # It uses memory that it has not been given as an argument.
    makes_pointers: bool
    # For each `place` of a memory access, its stack inside the kernel, outermost first.
    places: list[list[Frame]]
    # For each value, those that it is computed from.
    sources: dict[int, set[int]]


@dataclass
class _Scope:
    names: dict[str, int] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)


def _types_in(text: str) -> list[dict[str, Any]]:
    return [
        {"shape": [int(length) for length in sizes.split("x")[:-1]]}
        | ({"element": "i64", "pointee": pointee} if pointee else {"element": element})
        for sizes, pointee, element in _TYPE.findall(text)
    ]


def _unescaped(literal: str) -> str:
    escaped = literal[1:-1].encode()
    return re.sub(
        rb"\\([0-9A-F]{2}|\\)",
        lambda found: bytes([int(found[1], 16)]) if len(found[1]) == 2 else b"\\",
        escaped,
    ).decode(errors="replace")


def _libdevice_function(symbol: str, operand: str) -> str:
    name = re.sub(r"^__nv_(fast_)?", "", symbol)
    if re.search("_r[zud]$", name):
        return f"libdevice {name}"
    name = name.removesuffix("_rn")
    name = re.sub(r"^[fd](add|sub|mul|div|rcp|sqrt|rsqrt)$", r"\1", name)
    name = re.sub(r"^(isnan|isinf|isfinite|signbit)d$|^(popc|clz|ffs)ll$", r"\1\2", name)
    # The float32 form has an "f" at its end.
    name = name.removesuffix("f") if operand == "f32" else name
    return _FUNCTIONS.get(name, f"libdevice {name}")


def _assembly_function(code: str, operands: int) -> str:
    """One instruction on float32, whose operands are in order."""
    found = re.fullmatch(r"\s*(\w+)(?:\.(?:approx|rn|ftz|full))*\.(?:f32|b32)\s+(.*?);\s*", code)
    if not found or found[2].replace(" ", "") != ",".join(f"${n}" for n in range(operands + 1)):
        return f"the inline assembly {' '.join(code.split())!r}"
    return _FUNCTIONS.get(found[1], f"libdevice {found[1]}")


class _Reader:
    def __init__(self, text: str) -> None:
        self._locations = dict(re.findall(r"^(#loc\d*) = loc\((.*)\)$", text, re.MULTILINE))
        self._lines = [line.strip() for line in text.splitlines() if not line.startswith("#loc")]
        self._next = 0
        self._scopes: list[_Scope] = []
        self.values: list[dict[str, Any]] = []
        self.places: list[list[Frame]] = []
        self.accesses: list[dict[str, Any]] = []
        # For each value, those that it is computed from.
        self.sources: dict[int, set[int]] = defaultdict(set)
        self.from_integers: set[int] = set()

    def function(self, opening: str) -> list[dict[str, Any]]:
        resume, outer = self._next, self._scopes
        self._next = next(number for number, line in enumerate(self._lines) if line.startswith(opening))
        self._scopes = []
        signature = self._take()[0]
        region, _ = self._region(re.findall(rf"({_VALUE}): ([^ ,)]+)", signature))
        self._next, self._scopes = resume, outer
        return region

    def _take(self) -> tuple[str, list[str], str]:
        """The next line without its locations and strings; those strings; and its last location."""
        line = self._lines[self._next]
        self._next += 1
        locations = _LOCATION.findall(line)
        line = re.sub(r'^(.*?)"(tt\.\w+)"\(', r"\1\2(", _LOCATION.sub("", line), count=1)
        strings = [_unescaped(literal) for literal in re.findall(_STRING, line)]
        return re.sub(r"\s*//.*", "", re.sub(_STRING, '""', line)), strings, "".join(locations[-1:])

    def _stack(self, location: str) -> list[Frame]:
        """A call site lists its callee first."""
        frames: list[Frame] = []
        for alias, file, line in re.findall(rf"(#loc\d*)|({_STRING}):(\d+):\d+", location):
            frames[:0] = (
                self._stack(self._locations[alias]) if alias else [Frame(_unescaped(file), int(line), "")]
            )
        return frames

    def _define(self, name: str, kind: dict[str, Any]) -> int:
        self.values.append(kind)
        self._scopes[-1].names[name] = len(self.values) - 1
        return len(self.values) - 1

    def _use(self, name: str) -> int:
        return next(scope.names[name] for scope in reversed(self._scopes) if name in scope.names)

    def _block(self, arguments: list[tuple[str, Any]]) -> dict[str, Any]:
        typed = [(name, _types_in(kind)[0] if isinstance(kind, str) else kind) for name, kind in arguments]
        return {"arguments": [self._define(*argument) for argument in typed], "instructions": []}

    def _region(self, arguments: list[tuple[str, Any]]) -> tuple[list[dict[str, Any]], str]:
        """Returns its blocks, and the line that closes it."""
        self._scopes.append(scope := _Scope())
        blocks = [self._block(arguments)]
        while not (taken := self._take())[0].startswith("}"):
            if label := re.match(r"\^\w+", taken[0]):
                blocks = blocks if blocks[-1]["instructions"] else blocks[:-1]
                scope.labels[label[0]] = len(blocks)
                blocks.append(self._block(re.findall(rf"({_VALUE}): ([^ ,)]+)", taken[0])))
            elif taken[0] and (instruction := self._instruction(*taken)):
                blocks[-1]["instructions"].append(instruction)
        for block in blocks:
            if not block["instructions"] or block["instructions"][-1]["name"] not in ENDS:
                block["instructions"].append({"name": "scf.yield", "operands": []})
            end = block["instructions"][-1]
            end["numbers"] = [scope.labels[label] for label in end.get("numbers", ())]
            targets = [argument for number in end["numbers"] for argument in blocks[number]["arguments"]]
            self._link(targets, end["operands"][len(end["numbers"]) - 1 :])
        self._scopes.pop()
        return blocks, taken[0]

    def _link(self, targets: list[int], sources: list[int]) -> None:
        for target, source in zip(targets, sources, strict=False):
            self.sources[target].add(source)

    def _instruction(self, line: str, strings: list[str], location: str) -> dict[str, Any] | None:
        if not (parts := _OPERATION.fullmatch(line)):
            raise UnreadableError(f"has the line {line!r} in its IR")
        defined, name, rest = parts.groups("")
        if name in _WITHOUT_EFFECT:
            return None
        op: dict[str, Any] = {"name": name}
        is_nested = line.endswith("{") or name == "tt.call"
        kinds = self._read_regions(op, rest) if is_nested else self._read_plain(op, rest)
        names = [
            f"{base}#{index}" if count else base
            for base, count in re.findall(r"(%[\w$.-]+)(?::(\d+))?", defined)
            for index in range(int(count or 1))
        ]
        op["results"] = [
            self._define(result, kinds[min(n, len(kinds) - 1)]) for n, result in enumerate(names)
        ]
        if is_nested:
            self._link_regions(op)
            return op
        for result in op["results"]:
            self.sources[result].update(op["operands"] if name not in ACCESSES else ())
            self.from_integers |= {result} if name in ("tt.int_to_ptr", "tt.load") else set()
        if name in ACCESSES:
            op["place"] = len(self.places)
            self.places.append(self._stack(location))
            self.accesses.append(op)
        self._read_attributes(op, rest, strings, location)
        return op

    def _read_plain(self, op: dict[str, Any], rest: str) -> list[dict[str, Any]]:
        """Reads the operands, and returns the types of the results."""
        name = op["name"]
        op["operands"] = [self._use(value) for value in re.findall(_VALUE, rest)]
        signature = re.sub(r"\{.*?\}", "", rest).rpartition(" : ")[2]
        kinds = _types_in(re.split(" -> | to ", signature)[-1]) or _types_in("i1")
        if name in ("arith.cmpi", "arith.cmpf"):
            return [{"shape": kinds[0]["shape"], "element": "i1"}]
        if name == "tt.load":
            return [{"shape": kinds[0]["shape"], "element": kinds[0]["pointee"]}]
        return kinds[-1:] if name == "arith.select" else kinds

    def _read_regions(self, op: dict[str, Any], rest: str) -> list[dict[str, Any]]:
        """The same for an op that holds others."""
        name, values = op["name"], re.findall(_VALUE, rest)
        kinds = _types_in(rest.partition(" -> ")[2])
        if name == "tt.call":
            op["operands"] = [self._use(value) for value in values]
            op["regions"] = [self.function(f"tt.func private {rest.split('(%')[0].split('()')[0].strip()}(")]
            return kinds
        assigned = dict(re.findall(rf"({_VALUE}) = ({_VALUE})", rest))
        op["operands"] = [self._use(value) for value in values if value not in assigned]
        arguments = [(argument, self.values[self._use(first)]) for argument, first in assigned.items()]
        region, closing = self._region(arguments)
        op["regions"] = [region]
        while closing.endswith("{"):
            region, closing = self._region([])
            op["regions"].append(region)
        if axis := re.search(r"axis = (\d+)", rest):
            op["numbers"] = [int(axis[1]), int("reverse = true" in rest)]
        return _types_in(closing.partition(" -> ")[2]) or kinds

    def _link_regions(self, op: dict[str, Any]) -> None:
        name, regions = op["name"], op["regions"]
        first = regions[0][0]["arguments"]
        ends = [
            block["instructions"][-1]["operands"]
            for region in regions
            for block in region
            if not block["instructions"][-1]["numbers"]
        ]
        if name == "scf.for":
            self.sources[first[0]].update(op["operands"][:3])
            links = [(first[1:], op["operands"][3:]), (first[1:], ends[0]), (op["results"], first[1:])]
        elif name == "scf.while":
            passed = ends[0][1:]
            links = [(first, op["operands"]), (first, ends[1])]
            links += [(regions[1][0]["arguments"], passed), (op["results"], passed)]
        else:
            links = [(first, op["operands"] * 2), *((op["results"], end) for end in ends)]
        for targets, sources in links:
            self._link(targets, sources)

    def _read_attributes(self, op: dict[str, Any], rest: str, strings: list[str], location: str) -> None:
        name, words = op["name"], re.findall(r"[\w.+-]+", rest)
        if name == "arith.constant":
            literal = rest.partition(" : ")[0].strip().removeprefix("dense<").removesuffix(">")
            op["text"] = {"true": "1", "false": "0"}.get(literal, literal)
            op["name"] = "a constant tensor" if literal[0] in '["' else name
        elif name == "ub.poison":
            op |= {"name": "arith.constant", "text": "0"}
        elif name in ("arith.cmpi", "arith.cmpf", "tt.atomic_rmw"):
            op["name"] += f" {words[0]}"
        elif name == "tt.clampf":
            op["name"] += " all" if "propagateNan = all" in rest else " none"
        elif name == "tt.load" and "isVolatile = true" in rest:
            op["name"] += " volatile"
        elif name == "tt.fp_to_fp" and "rounding = rtz" in rest:
            op["name"] = "convert rtz"
        elif name == "tt.extern_elementwise":
            operand = self.values[op["operands"][0]]["element"] if op["operands"] else ""
            op["name"] = _libdevice_function(strings[-1], operand)
        elif name == "tt.elementwise_inline_asm":
            op["name"] = _assembly_function(strings[0], len(op["operands"]))
        elif name in ("tt.get_program_id", "tt.get_num_programs"):
            op["numbers"] = ["xyz".index(words[0])]
        elif name in ("tt.assert", "tt.print"):
            place = "".join(f" at {frame.file}:{frame.line}" for frame in self._stack(location)[-1:])
            op["text"] = strings[0] + (place if name == "tt.assert" else "")
        elif name in ENDS:
            op["numbers"] = re.findall(r"\^\w+", rest)
        elif found := re.search(r"(?:start|axis) = (-?\d+)|order = array<i32: ([\d, ]+)>", rest):
            op["numbers"] = [int(number) for number in (found[1] or found[2]).split(",")]
        if op["name"] == name and (name in _RENAMED or name.startswith("math.")):
            op["name"] = _RENAMED.get(name, name.replace("math.", "libdevice "))

    def origins(self, pointer: int) -> set[int]:
        """The pointer itself, and all that it may come from."""
        found, pending = {pointer}, [pointer]
        while pending:
            fresh = {
                source for source in self.sources[pending.pop()] if "pointee" in self.values[source]
            } - found
            found |= fresh
            pending += fresh
        return found


def read_program(text: str) -> Program:
    """Raises `UnreadableError`."""
    reader = _Reader(text)
    try:
        body = reader.function("tt.func public ")
    except (LookupError, StopIteration, ValueError) as error:
        raise UnreadableError(f"has IR that graphstep cannot read ({error!r})") from error
    parameters = body[0]["arguments"]
    program = Program(
        {"values": reader.values, "body": body},
        len(parameters),
        set(),
        set(),
        False,
        reader.places,
        reader.sources,
    )
    for access in reader.accesses:
        origins = reader.origins(access["operands"][0])
        given = [position for position, value in enumerate(parameters) if value in origins]
        is_made = bool(origins & reader.from_integers) or not given
        program.makes_pointers |= is_made
        access["numbers"] = [] if is_made else given
        program.read.update(given if access["name"] != "tt.store" else ())
        program.written.update(given if not access["name"].startswith("tt.load") else ())
    return program
