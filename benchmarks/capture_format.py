"""Reads and writes a capture's runs by docs/capture-format.md alone, without the product's code.

A struct is a dict. An argument is a number, a string, a list, None, or a dict as in formats 1 to 3.
"""

import contextlib
import io
import json
import sqlite3
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CHUNK_ROWS = 1024
NAMED_KINDS = ("dtype", "layout", "memory_format", "device")

# A type is `int`, `bool`, `float`, `complex`, `str`, `json`, a list of one type, a tuple of an enum's names,
# a `Chunked`, "argument", or a struct: a dict of each field's type and default.
NUMBER, ID, FLAG, TEXT = (int, 0), (int, -1), (bool, False), (str, "")
NUMBERS: tuple[Any, list[int]] = ([int], [])


@dataclass
class Chunked:
    row: Any


def enum(*names: str) -> tuple[Any, str]:
    return names, names[0]


def list_of(**fields: Any) -> tuple[Any, list[Any]]:
    return [fields], []


def chunks_of(**fields: Any) -> tuple[Any, list[Any]]:
    return Chunked(fields), []


TENSOR_REF = dict(
    tensor=ID, requires_grad=FLAG, on_host=FLAG, pinned=FLAG, uncoalesced=FLAG, value=(float, None)
)
# By the number of each alternative: the key that tells it, if it is a dict, and its type.
ARGUMENTS: list[tuple[str, Any]] = [
    ("", type(None)),
    *(("", kind) for kind in (bool, int, float, complex, str)),
    ("integers", [int]),
    ("tensor", TENSOR_REF),
    ("number", {"number": ("number", False)}),
    ("named", {"kind": enum(*NAMED_KINDS), "name": TEXT}),
    ("generator", type(None)),
    ("object", {"object": ID, "type": TEXT}),
    ("", ["argument"]),
]
NUMBER_KINDS = (bool, int, float, complex)
PORTS = list_of(name=TEXT, path=TEXT, tensor=ID)
RUN = dict(
    kind=(("warm-up", "capture", "retrace"), "capture"),
    ops=chunks_of(
        operator=ID,
        kind=enum("work", "view", "allocation"),
        arguments=(["argument"], []),
        results=(["argument"], []),
        reads=NUMBERS,
        writes=NUMBERS,
        stack=ID,
        call=ID,
        finished=FLAG,
        backward=FLAG,
        forward_op=ID,
        generator=ID,
        cpu_only=FLAG,
        grad_enabled=FLAG,
        onednn_enabled=(bool, True),
        autocast=TEXT,
    ),
    times=chunks_of(after_previous_ns=NUMBER, duration_ns=NUMBER),
    tensors=chunks_of(
        storage=ID,
        dtype=TEXT,
        storage_offset=NUMBER,
        sizes=NUMBERS,
        strides=NUMBERS,
        conjugate=FLAG,
        negative=FLAG,
    ),
    storages=chunks_of(
        origin=enum("created", "input", "state", "constant", "received"),
        identity=NUMBER,
        bytes=NUMBER,
        first_op=ID,
        opaque=FLAG,
        on_host=FLAG,
        name=TEXT,
        blob=TEXT,
    ),
    calls=chunks_of(parent=ID, module=ID, first_op=NUMBER, end_op=NUMBER, outputs=NUMBERS),
    events=list_of(kind=NUMBER, detail=TEXT, position=NUMBER, tensor=ID, stack=ID, call=ID),
    inputs=PORTS,
    outputs=PORTS,
    generators=([str], []),
    objects=([str], []),
    non_finite=([json], []),
    duration_ns=NUMBER,
    finished=FLAG,
    has_state=FLAG,
    variables=chunks_of(name=TEXT, tensor=ID, position=NUMBER, stack=ID),
)
SYMBOLS = dict(
    operators=list_of(name=TEXT, overload=TEXT, parameters=([str], [])),
    frames=list_of(file=TEXT, line=NUMBER, function=TEXT, library=FLAG),
    stacks=list_of(parent=ID, frame=ID),
    modules=list_of(path=TEXT, type=TEXT),
)
# Its first fields. The others, and the statistics that follow, are kept as bytes.
CAPTURE = dict(
    options=(json, {}), environment=(json, {}), symbols=(SYMBOLS, {}), runs=([RUN], []), main_run=ID
)


def read_integer(source: io.BytesIO) -> int:
    bits = shift = 0
    while (byte := source.read(1)[0]) & 0x80:
        bits, shift = bits | (byte & 0x7F) << shift, shift + 7
    bits |= byte << shift
    return (bits >> 1) ^ -(bits & 1)


def integer_bytes(number: int) -> bytes:
    bits, data = (number << 1) ^ (number >> 63), bytearray()
    while bits >= 0x80:
        data.append(bits & 0x7F | 0x80)
        bits >>= 7
    return bytes([*data, bits])


class CaptureFile:
    """`capture` has the fields of CAPTURE."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with contextlib.closing(sqlite3.connect(path)) as database:
            self.chunks: dict[int, bytes] = dict(database.execute("SELECT number, bytes FROM chunks"))
        source = io.BytesIO(self.chunks[max(self.chunks)])
        self._present = read_integer(source)
        self.capture = self._read_fields(source, CAPTURE, self._present)
        self._rest = source.read()

    def rows(self, table: str) -> list[dict[str, Any]]:
        """A table of the symbols or of the main run, or the runs."""
        main = self.capture["runs"][self.capture["main_run"]]
        rows: list[dict[str, Any]] = (main | self.capture | self.capture["symbols"])[table]
        return rows

    def _read_fields(self, source: io.BytesIO, fields: dict[str, Any], present: int) -> dict[str, Any]:
        return {
            name: self._read(source, kind) if present >> bit & 1 else default
            for bit, (name, (kind, default)) in enumerate(fields.items())
        }

    def _read_argument(self, source: io.BytesIO) -> Any:
        key, kind = ARGUMENTS[read_integer(source) if read_integer(source) else 0]
        value = self._read(source, kind)
        if key == "named":
            return {value["kind"]: value["name"]}
        return {key: value} if key in ("integers", "generator") else value

    def _read(self, source: io.BytesIO, kind: Any) -> Any:
        if kind is type(None):
            return None
        if kind == "argument":
            return self._read_argument(source)
        if kind in (float, complex):
            return kind(*(struct.unpack("<d", source.read(8))[0] for _ in range(1 + (kind is complex))))
        number = read_integer(source)
        if kind == "number":
            return self._read(source, NUMBER_KINDS[number])
        if kind in (str, json):
            text = source.read(number).decode(errors="surrogateescape")
            return text if kind is str else json.loads(text)
        if isinstance(kind, dict):
            return self._read_fields(source, kind, number)
        if isinstance(kind, list):
            return [self._read(source, kind[0]) for _ in range(number)]
        if isinstance(kind, Chunked):
            chunks = [self.chunks[read_integer(source)] for _ in range(0, number, CHUNK_ROWS)]
            return [row for chunk in chunks for row in self._read(io.BytesIO(chunk), [kind.row])]
        return kind[number] if isinstance(kind, tuple) else kind(number)

    def encode(self) -> bytes:
        """The chunk of `capture` as it is now. Its rows are added to `chunks`."""
        return (
            self._write_fields(self.capture, CAPTURE, self._present >> len(CAPTURE) << len(CAPTURE))
            + self._rest
        )

    def _write_fields(self, value: dict[str, Any], fields: dict[str, Any], present: int = 0) -> bytes:
        data = b""
        for bit, (name, (kind, default)) in enumerate(fields.items()):
            # By `repr`, since 0 equals False.
            if repr(value.get(name, default)) != repr(default):
                present, data = present | 1 << bit, data + self._write(value[name], kind)
        return integer_bytes(present) + data

    def _write_argument(self, value: Any) -> bytes:
        if isinstance(value, dict):
            key = next(iter(value))
            if key in NAMED_KINDS:
                key, value = "named", {"kind": key, "name": value[key]}
            index = [name for name, _ in ARGUMENTS].index(key)
            value = value[key] if key in ("integers", "generator") else value
        else:
            index = ARGUMENTS.index(("", ["argument"] if isinstance(value, list) else type(value)))
        return integer_bytes(1) + integer_bytes(index) + self._write(value, ARGUMENTS[index][1])

    def _write(self, value: Any, kind: Any) -> bytes:
        if kind is type(None):
            return b""
        if kind == "argument":
            return self._write_argument(value)
        if kind == "number":
            return integer_bytes(NUMBER_KINDS.index(type(value))) + self._write(value, type(value))
        if kind in (float, complex):
            return struct.pack("<d", value) if kind is float else struct.pack("<dd", value.real, value.imag)
        if kind in (str, json):
            data = (value if kind is str else json.dumps(value)).encode(errors="surrogateescape")
            return integer_bytes(len(data)) + data
        if isinstance(kind, dict):
            return self._write_fields(value, kind)
        if isinstance(kind, list):
            return integer_bytes(len(value)) + b"".join(self._write(item, kind[0]) for item in value)
        if isinstance(kind, Chunked):
            data = integer_bytes(len(value))
            for first in range(0, len(value), CHUNK_ROWS):
                number = max(self.chunks) + 1
                self.chunks[number] = self._write(value[first : first + CHUNK_ROWS], [kind.row])
                data += integer_bytes(number)
            return data
        return integer_bytes(kind.index(value) if isinstance(kind, tuple) else int(value))
