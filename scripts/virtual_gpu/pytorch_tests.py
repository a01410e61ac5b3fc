"""Runs PyTorch's own test_cuda.py, unedited, under `graphstep run`: its graph, stream, event and allocator
tests. `./dev virtual-gpu pytorch` calls it. The file comes from conda-forge, and is kept in the cache.
"""

import argparse
import collections
import json
import os
import re
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from xml.etree import ElementTree

# The newest build that carries the file.
PACKAGE = "pytorch=2.8.0=cuda129_mkl_py313_he100a2c_300"
SELECTION = "graph or stream or event or alloc or mem or pool"
# It downloads a script, and runs that.
LEFT_OUT = "test_memory_snapshot"
KNOWN_FAILURES = Path(__file__).with_name("pytorch_test_failures.json")
# These provoke a failed capture or corrupted memory, and graphstep must say so.
EXPECTED_ERRORS = {
    "test_graph_capture_oom": "exception",
    "test_graph_concurrent_replay": "shared-pool",
    "test_graph_optims_with_explicitly_capturable_param_groups": "capture-error",
    "test_graph_three_successive": "shared-pool",
}
# That release let this decorator go without its brackets.
CONFTEST = f"""
from torch.testing._internal import common_utils
serial_test = common_utils.serialTest
common_utils.serialTest = lambda given=True: given if callable(given) else serial_test(given)

def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.name != {LEFT_OUT!r}]
"""


def fetch(folder: Path) -> None:
    search = ["micromamba", "search", "--json", "--channel", "conda-forge", PACKAGE]
    found = json.loads(subprocess.run(search, capture_output=True, check=True).stdout)["result"]["pkgs"][0]
    with tempfile.TemporaryDirectory() as scratch:
        archive, _ = urllib.request.urlretrieve(found["url"], f"{scratch}/pytorch.conda")
        subprocess.run(["micromamba", "package", "extract", archive, f"{scratch}/all"], check=True)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "test_cuda.py").write_bytes(Path(scratch, "all/info/test/test/test_cuda.py").read_bytes())


def errors_by_test(report: Path) -> dict[str, set[str]]:
    """The rules of the error findings in the graph tests."""
    run, found = json.loads(report.read_text()), collections.defaultdict(set)
    for finding in (finding for holder in (run, *run["captures"]) for finding in holder["findings"]):
        for frame in finding["stack"] if finding["severity"] == "error" else ():
            if re.match("test_.*graph", frame["function"]):
                found[frame["function"]].add(finding["rule"])
    return found


def outcomes(folder: Path, selection: str, workers: str = "auto") -> dict[str, tuple[str, str]]:
    """By test: passed, skipped or failed, and the message. A graph test fails if it has the wrong errors."""
    (folder / "conftest.py").write_text(CONFTEST)
    (folder / "pytest.ini").write_text(
        "[pytest]\nfaulthandler_timeout = 180\nfaulthandler_exit_on_timeout = true\n"
    )
    with tempfile.TemporaryDirectory() as scratch, open(folder / "output.txt", "a") as output:
        # With workers, a test that crashes its process does not end the run.
        pytest = [
            "pytest",
            "-v",
            "-n",
            workers,
            "--max-worker-restart=50",
            f"--junitxml={scratch}/results.xml",
        ]
        command = ["graphstep", "run", "--no-tensors", "-o", scratch, "--", sys.executable, "-m", *pytest]
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        subprocess.run([*command, "-k", selection], cwd=folder, env=environment, stdout=output, stderr=output)
        found, errors = {}, errors_by_test(Path(scratch, "report.json"))
        for case in ElementTree.parse(f"{scratch}/results.xml").iter("testcase"):
            problem = next((part for part in case if part.tag in ("failure", "error", "skipped")), None)
            outcome = "passed" if problem is None else "skipped" if problem.tag == "skipped" else "failed"
            message = "" if problem is None else " ".join(problem.get("message", "").split())[:200]
            name = case.get("name", "")
            rules = {rule for test in errors if name.startswith(test) for rule in errors[test]}
            if outcome == "passed" and rules != {
                rule for test, rule in EXPECTED_ERRORS.items() if name.startswith(test)
            }:
                outcome, message = "failed", f"its error findings are {sorted(rules)}"
            found[name] = outcome, message
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("-k", default=SELECTION, help="as pytest's")
    options = parser.parse_args()
    folder = options.cache / "pytorch-tests"
    if not (folder / "test_cuda.py").exists():
        fetch(folder)
    known = json.loads(KNOWN_FAILURES.read_text())
    counts: collections.Counter[str] = collections.Counter()
    (folder / "output.txt").unlink(missing_ok=True)
    for name, (outcome, message) in sorted(outcomes(folder, options.k).items()):
        entry = next((entry for entry in known if re.fullmatch(entry["tests"], name)), None)
        if outcome == "failed" and not entry:
            # It may have met the MemPool that a failed test has left behind.
            outcome, message = outcomes(folder, name, workers="1")[name]
            print(f"{name}: {outcome} when run again in a new process")
        if outcome == "failed":
            outcome = entry["kind"] if entry else "unexplained"
            print(f"{name}: {outcome}: {entry['reason'] if entry else message}")
        counts[outcome] += 1
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    print(f"pytest's output is in {folder / 'output.txt'}")
    return counts["unexplained"] > 0


if __name__ == "__main__":
    sys.exit(main())
