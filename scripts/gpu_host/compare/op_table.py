"""The op table's predictions for the ATen calls that a GPU made, against whether it captured them."""

import json
import math
import re
import subprocess

from gpu_host import Row
from gpu_host.compare import Comparison
from gpu_host.results import SavedResults

# Relative to a result's scale. A replay may be this far from eager, or this many times eager's own spread.
ROUNDING = {"float32": 1.2e-5, "bfloat16": 0.03}
MARGIN_OVER_SPREAD = 8


def release_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def label_breaks(label: str, version: str) -> bool:
    """For "legal", "breaks" or "breaks before 2.16"."""
    word, _, fixed_in = label.partition(" before ")
    return word == "breaks" and (not fixed_in or release_of(version) < release_of(fixed_in))


def _is_blocking_transfer(call: Row) -> bool:
    """The recorder sees these for itself, so the table has no entry for them."""
    arguments = dict(call["arguments"])
    if call["op"] == "aten::lift_fresh":
        return call["results"] == ["cuda"] and 0 not in arguments["self"]["sizes"]
    if call["op"] != "aten::_to_copy" or call["results"] == [
        "cpu" if arguments["self"].get("on_host") else "cuda"
    ]:
        return False
    return not (arguments["non_blocking"] and (call["results"] == ["cpu"] or arguments["self"].get("pinned")))


def _flagged_calls(rows: list[Row], version: str) -> list[list[str]]:
    """By row, the ops that graphstep would object to."""
    lines = "".join(json.dumps(call) + "\n" for row in rows for call in row["calls"])
    command = ["op_table_query", version]
    rules = iter(
        subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=True).stdout.split("\n")
    )
    return [
        [call["op"] for call in row["calls"] if next(rules) or _is_blocking_transfer(call)] for row in rows
    ]


def _disagreement(row: Row, flagged: list[str]) -> str | None:
    if flagged and row["captures"]:
        return f"false alarm: the table objects to {', '.join(flagged)}, but it captures"
    if not flagged and not row["captures"]:
        suspects = [call["op"] for call in row["calls"] if call["syncs"]] or [
            call["op"] for call in row["calls"]
        ]
        return f"missed: {row['capture_error']} ({', '.join(dict.fromkeys(suspects))})"
    rounding = ROUNDING["bfloat16" if "bfloat16" in json.dumps(row["calls"]) else "float32"]
    returns_unfilled_memory = "empty" in row["id"].partition("/")[0] or row["id"].startswith("resize")
    limit = math.inf if returns_unfilled_memory else max(rounding, MARGIN_OVER_SPREAD * row["spread"])
    if row["captures"] and row["replay_distance"] > limit:
        return f"it captures, but a replay is off by {row['replay_distance']:.2g} of the scale"
    return None


def compare_op_table(results: SavedResults) -> Comparison:
    comparison, rows = Comparison("The op table"), []
    for row in results.rows("ops"):
        if "error" in row:
            comparison.leave_out("crashed or hung")
        elif "eager_error" in row:
            comparison.leave_out("raised without a capture")
        else:
            rows.append(row)
    for row, flagged in zip(rows, _flagged_calls(rows, results.machine["torch"]), strict=True):
        if row["syncs"] and not flagged and not any(call["syncs"] for call in row["calls"]):
            comparison.leave_out("waited where a dispatch mode sees no op")
        else:
            comparison.add(f"ops/{row['id']}", _disagreement(row, flagged))
    return comparison


def compare_call_labels(results: SavedResults) -> Comparison:
    comparison = Comparison("The labels in tests/op_table/calls.py")
    for row in results.rows("ops"):
        if "label" in row and "captures" not in row:
            comparison.leave_out("raised without a capture")
        elif "label" in row:
            agrees = label_breaks(row["label"], results.machine["torch"]) != row["captures"]
            outcome = row.get("capture_error", "it captures")
            comparison.add(
                f"labels/{row['id']}", None if agrees else f"labelled {row['label']}, but {outcome}"
            )
    return comparison
