"""Changing a capture and giving it a checksum that matches, as docs/capture-format.md describes it."""

import contextlib
import ctypes
import ctypes.util
import sqlite3
import sys
from pathlib import Path

import pytest
from capture_format import CaptureFile

KINDS = ("rows", "capture")


def load_hash():
    beside_python = Path(sys.prefix) / "lib/libxxhash.so"
    library = str(beside_python) if beside_python.exists() else ctypes.util.find_library("xxhash")
    if not library:
        pytest.skip("there is no xxHash library to make a checksum with")
    function = ctypes.CDLL(library).XXH3_64bits_withSeed
    function.argtypes, function.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int64], ctypes.c_int64
    return function


def forge(file, table, row, **cells):
    """Sets fields of one row of the main run or the symbols, or of the capture itself."""
    forged, hash_with_seed = CaptureFile(file), load_hash()
    (forged.capture if table == "capture" else forged.rows(table)[row]).update(cells)
    first_new, capture = max(forged.chunks) + 1, forged.encode()
    chunks = [("rows", data) for number, data in forged.chunks.items() if number >= first_new]
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        for number, (kind, data) in enumerate([*chunks, ("capture", capture)], first_new):
            checksum = ctypes.c_int64(hash_with_seed(data, len(data), KINDS.index(kind)) + number).value
            database.execute("INSERT INTO chunks VALUES (?, ?, ?, ?)", [number, kind, checksum, data])
            database.execute("UPDATE head SET chunk = ?, checksum = ?", [number, checksum])
