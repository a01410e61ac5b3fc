"""The labels in tests/cases and tests/programs, and graphstep's verdicts, against `torch.cuda.graph`."""

import re

from gpu_host import ROOT, Row
from gpu_host.compare import Comparison
from gpu_host.results import SavedResults

_VERDICT_OF_LABEL = {"replayable": "replayable", "non-finite": "replayable", "exception": "failed"}


def _against_real(claim: str, verdict: str, real: Row) -> str | None:
    return (
        None
        if verdict == real["verdict"]
        else f"{claim} {verdict}, but it is {real['verdict']}. {real.get('why', '')}"
    )


def compare_cases(results: SavedResults) -> Comparison:
    comparison = Comparison("The labels in tests/cases")
    for row in results.rows("cases"):
        file = ROOT / f"tests/cases/{row['id']}.py"
        if "error" in row or not file.exists():
            comparison.leave_out("crashed, hung or no longer there")
            continue
        rule = re.findall(r"# expect: ([\w-]+)", file.read_text())[0]
        labelled = _VERDICT_OF_LABEL.get(rule, "not-replayable")
        comparison.add(f"cases/{row['id']}", _against_real("labelled", labelled, row))
    return comparison


def compare_checks(results: SavedResults) -> Comparison:
    comparison = Comparison("graphstep's verdicts on those cases")
    real = {row["id"]: row for row in results.rows("cases") if "error" not in row}
    for row in results.rows("checks"):
        if (case := row["id"].partition("/")[0]) not in real:
            comparison.leave_out("not measured with torch.cuda.graph")
            continue
        verdict = row.get("verdict", f"nothing ({row.get('error')})")
        comparison.add(f"checks/{row['id']}", _against_real("graphstep says", verdict, real[case]))
    return comparison


def _program_disagreement(row: Row, source: str) -> str | None:
    if row["id"].endswith("--fixed") or "# kind: clean" in source:
        return None if row["outcome"] == "right" else f"labelled right, but {row['outcome']}: {row['text']}"
    # Where a warning will do, the program may be only slow or at risk.
    if row["outcome"] == "right" and "# a warning will do" not in source:
        return "labelled faulty, but it gave the right answer"
    return None


def compare_programs(results: SavedResults) -> Comparison:
    comparison = Comparison("The labels in tests/programs")
    for row in results.rows("programs"):
        file = ROOT / "tests/programs" / row["id"].removesuffix(" --fixed")
        if "error" in row:
            row = row | {"outcome": "crashes or hangs", "text": row["error"]}
        if row["outcome"] == "needs two GPUs" or not file.exists():
            comparison.leave_out("needs two GPUs or is no longer there")
        else:
            comparison.add(f"programs/{row['id']}", _program_disagreement(row, file.read_text()))
    return comparison
