"""Changing a capture and giving it a checksum that matches, as docs/capture-format.md describes it."""

import contextlib
import ctypes
import ctypes.util
import json
import sqlite3
import struct
import sys
from pathlib import Path

import pytest

TABLES = [
    "capture",
    "operators",
    "frames",
    "stacks",
    "modules",
    "runs",
    "storages",
    "tensors",
    "calls",
    "events",
    "ops",
]


def load_hash():
    beside_python = Path(sys.prefix) / "lib/libxxhash.so"
    library = str(beside_python) if beside_python.exists() else ctypes.util.find_library("xxhash")
    if not library:
        pytest.skip("there is no xxHash library to make a checksum with")
    function = ctypes.CDLL(library).XXH3_64bits_withSeed
    function.argtypes, function.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int64], ctypes.c_int64
    return function


def checksum_of(database):
    hash_with_seed, checksum = load_hash(), 0
    for table in TABLES:
        rows = database.execute(f"SELECT * FROM {table}")
        columns = [column[0] for column in rows.description]
        for row in rows:
            for column, cell in zip(columns, row, strict=True):
                if column != "id":
                    data = struct.pack("<q", cell) if isinstance(cell, int) else cell.encode()
                    checksum = hash_with_seed(data, len(data), checksum)
    return checksum


def forge(file, table, row, **cells):
    """Sets cells of one row in a capture from a CPU that has one run. Lists and records become JSON."""
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        for column, cell in cells.items():
            value = json.dumps(cell) if isinstance(cell, list | dict) else cell
            assert (
                database.execute(f"UPDATE {table} SET {column} = ? WHERE id = ?", [value, row]).rowcount == 1
            )
        database.execute("UPDATE checksum SET value = ?", [checksum_of(database)])
