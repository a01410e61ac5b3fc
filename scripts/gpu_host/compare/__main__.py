"""Lists where results from a GPU host disagree with the op table, the virtual GPU or the labels."""

import argparse
import fnmatch
import json
import re
import shutil
import sys
from pathlib import Path

from gpu_host import ROOT
from gpu_host.compare import labels, op_table, virtual_gpu
from gpu_host.results import SavedResults, machine_title

GROUND_TRUTH = ROOT / "tests/ground_truth"
# Beside the archives. It maps ids, in which * is a wildcard, to why their disagreement is no fault.
EXPLAINED = "explained.json"
COMPARISONS = [
    op_table.compare_op_table,
    op_table.compare_call_labels,
    virtual_gpu.compare_stream_rules,
    virtual_gpu.compare_failures,
    labels.compare_cases,
    labels.compare_programs,
    labels.compare_checks,
]
STREAMS_TARGET = 1.3
REHEARSAL_STORED = "this is a rehearsal's output, which is never stored as ground truth"


def print_timings(results: SavedResults) -> None:
    rows = [row for row in results.rows("timings") if "speedup" in row]
    if rows:
        print("\nSpeed at batch 1, over torch.cuda.graph in the same process")
    for row in rows:
        speedups = ", ".join(f"{title} {speedup:.2f}x" for title, speedup in row["speedup"].items())
        print(f"  {row['id'].partition('/')[0]}: {speedups}")
    gains = [row["speedup"]["prepare on streams"] for row in rows if "prepare on streams" in row["speedup"]]
    if gains and not results.machine["rehearsal"]:
        outcome = "met" if max(gains) >= STREAMS_TARGET else "MISSED"
        print(f"  The target of {STREAMS_TARGET}x on streams is {outcome}.")


def report(folder: Path) -> int:
    """Returns how many disagreements have no explanation."""
    results = SavedResults(folder)
    machine = results.machine
    if machine["rehearsal"] and GROUND_TRUTH in folder.resolve().parents:
        raise ValueError(f"{folder}: {REHEARSAL_STORED}")
    explained = json.loads((folder / EXPLAINED).read_text()) if (folder / EXPLAINED).exists() else {}
    print(machine_title(machine))
    for step in results.manifests:
        left_out = f"; too large to bring: {', '.join(step['left_out'])}" if step["left_out"] else ""
        state = "killed" if step["state"] == "running" else step["state"]
        print(f"  {step['step']}: {state} after {step['seconds']} s{left_out}")
    unexplained = 0
    for compare in COMPARISONS:
        found = compare(results)
        left_out = "".join(f"; {count} left out, which {reason}" for reason, count in found.left_out.items())
        agreeing = found.compared - len(found.disagreements)
        print(f"\n{found.title}: {agreeing} of {found.compared} agree{left_out}")
        for identity, text in found.disagreements.items():
            reasons = [
                why
                for name, why in explained.items()
                if fnmatch.fnmatchcase(identity, name.replace("[", "[[]"))
            ]
            print(f"  {identity}: {text.strip()}" + (f" (explained: {reasons[0]})" if reasons else ""))
            unexplained += not reasons
    print_timings(results)
    print(f"\nDisagreements without an explanation: {unexplained}")
    return unexplained


def store(folder: Path) -> Path:
    results = SavedResults(folder)
    if results.machine["rehearsal"]:
        raise ValueError(REHEARSAL_STORED)
    name = f"{results.machine['gpu']} torch {results.machine['torch']} {results.machine['date']}"
    destination = GROUND_TRUTH / re.sub(r"[^a-z0-9.]+", "-", name.lower())
    # The built product is of no use later.
    archives = [archive for archive in results.archives if archive.name != "build.zip"]
    destination.mkdir(parents=True, exist_ok=True)
    for archive in archives:
        shutil.copyfile(archive, destination / archive.name)
    print(f"Stored in {destination.relative_to(ROOT)}")
    return destination


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev gpu-compare", description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, help="with the archives; by default, all that are stored"
    )
    parser.add_argument("--store", action="store_true", help="first copy them to tests/ground_truth")
    options = parser.parse_args()
    try:
        if options.folder:
            folders = [store(options.folder) if options.store else options.folder]
        elif options.store or not (folders := sorted(GROUND_TRUTH.glob("*/"))):
            raise ValueError("name a folder of results" + ("" if options.store else "; none are stored yet"))
        return int(sum(map(report, folders)) > 0)
    except (ValueError, OSError) as error:
        print(f"gpu-compare: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
