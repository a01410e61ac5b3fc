"""The same scenarios on the virtual GPU, against what a real one did."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from gpu_host import Row
from gpu_host.compare import Comparison
from gpu_host.environment import SOURCE_PATHS, environment_with
from gpu_host.pool import Job, Pool, Worker
from gpu_host.results import SavedResults, StepResults
from gpu_host.steps import RECOVERIES, RULES


def _measure_on_virtual(job: Job, tasks: set[str]) -> dict[str, Row]:
    python = shutil.which("virtual-gpu-python")
    if python is None:
        raise ValueError("virtual-gpu-python is not on PATH; use ./dev gpu-compare")
    with tempfile.TemporaryDirectory() as folder:
        results = StepResults("virtual", {"rehearsal": True}, Path(folder), Path(folder))
        pool = Pool(results, lambda job: Worker(python, environment_with(*SOURCE_PATHS), results.folder), 2)
        pool.run([job], lambda name: name.partition("/")[2] in tasks)
        return {row["id"]: row for row in results.rows(job.name)}


def _compare(
    title: str, job: Job, results: SavedResults, differ: Callable[[Row, Row], str | None]
) -> Comparison:
    comparison, rows = Comparison(title), results.rows(job.name)
    on_virtual = _measure_on_virtual(job, {row["id"] for row in rows}) if rows else {}
    for row in rows:
        virtual = on_virtual.get(row["id"], {"error": "it has no such scenario any more"})
        if "error" in row:
            comparison.leave_out("crashed or hung")
        else:
            problem = (
                f"on the virtual GPU: {virtual['error']}" if "error" in virtual else differ(row, virtual)
            )
            comparison.add(f"{job.name}/{row['id']}", problem)
    return comparison


def _first_other_call(real: Row, virtual: Row) -> str | None:
    def outcome(call: Row) -> str:
        return f"{call['code']} ({call['text']}) with the streams {call['streams'] or 'idle'}"

    for number, (left, right) in enumerate(zip(real["calls"], virtual["calls"], strict=False), 1):
        if left != right:
            call = f"call {number}, {left['call']}"
            return f"{call}, gives {outcome(left)}, but on the virtual GPU {outcome(right)}"
    return None


def _other_failure(real: Row, virtual: Row) -> str | None:
    """What works afterwards depends on the release of PyTorch, which may not be the same."""
    left, right = (row["capture"] for row in (real, virtual))
    if (left["works"], left.get("code")) == (right["works"], right.get("code")):
        return None
    return f"{left.get('text', 'it captures')}; but on the virtual GPU {right.get('text', 'it captures')}"


def compare_stream_rules(results: SavedResults) -> Comparison:
    return _compare("The virtual GPU", RULES, results, _first_other_call)


def compare_failures(results: SavedResults) -> Comparison:
    return _compare("Failed captures on the virtual GPU", RECOVERIES, results, _other_failure)
