"""Loading a generated Nsight export, beside reading the same rows with sqlite3."""

import contextlib
import sqlite3
import sys
import tempfile
from pathlib import Path

from measure import measure, measure_graphstep

ROUNDS = 3
THREAD = 1 << 48 | 100 << 24 | 100
PROCESS = THREAD >> 24 << 24
# The columns that graphstep reads, each with its value in row i.
TABLES = {
    "CUPTI_ACTIVITY_KIND_RUNTIME": {
        **{"start": "20000 * i + 1000", "end": "20000 * i + 6000", "globalTid": THREAD},
        **{"correlationId": "i", "nameId": 0, "returnValue": 0},
    },
    "CUPTI_ACTIVITY_KIND_KERNEL": {
        **{"start": "20000 * i + 9000", "end": "20000 * i + 14000 + i % 9000", "globalPid": PROCESS},
        **{"deviceId": 0, "streamId": "i % 4", "correlationId": "i", "graphNodeId": "NULL"},
        **dict.fromkeys(("demangledName", "shortName", "mangledName"), "1 + i % 50"),
        **dict.fromkeys(("gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ"), "1 + i % 7"),
    },
    "NVTX_EVENTS": {
        **{"start": "20000 * i", "end": "20000 * i + 8000", "globalTid": THREAD, "eventType": 59},
        **{"text": "'aten::op' || (i % 50) || ', op_id = ' || i", "textId": "NULL"},
    },
}
READ_ROWS = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1])
for table in sys.argv[2:]:
    for row in database.execute(f"SELECT * FROM {table}"):
        pass
"""


def generate(path: Path, kernels: int) -> None:
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value)")
        names = ["cudaLaunchKernel_v7000", *(f"void kernel{number}<float>(float*)" for number in range(50))]
        database.executemany("INSERT INTO StringIds VALUES (?, ?)", enumerate(names))
        numbers = f"WITH RECURSIVE rows(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM rows LIMIT {kernels})"
        for table, columns in TABLES.items():
            values = ", ".join(f'{value} AS "{name}"' for name, value in columns.items())
            database.execute(f"CREATE TABLE {table} AS {numbers} SELECT {values} FROM rows")


def report() -> None:
    print("\nLoading an Nsight export as the window does, over reading its rows with Python's sqlite3")
    rates = []
    for kernels in (200_000, 2_000_000):
        with tempfile.TemporaryDirectory() as name:
            path = Path(name) / "export.sqlite"
            generate(path, kernels)
            load = ("export", path, "--view", "timeline", "--range", "0:1us", "-o", Path(name) / "out.csv")
            read = [sys.executable, "-Sc", READ_ROWS, str(path), *TABLES]
            rounds = [(measure_graphstep(*load)[0], measure(*read)[0]) for _ in range(ROUNDS)]
        ours, peer = map(min, zip(*rounds, strict=True))
        rates.append(ours / kernels)
        growth = rates[-1] / rates[0]
        print(f"  {3 * kernels:9,} rows  {ours / peer:.2f}x ({ours:.2f} s); {growth:.2f}x the time a row")
