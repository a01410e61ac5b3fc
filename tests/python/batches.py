"""Running many programs under one `graphstep run`, each in a fork of a Python that has imported PyTorch."""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from commands import EXPECTATION

LAUNCHER = """
import multiprocessing, os, runpy, sys
import torch, torch._dynamo

def main(file):
    os.dup2(os.open(file + ".out", os.O_WRONLY | os.O_CREAT), 1)
    runpy.run_path(os.path.abspath(file), run_name="__main__")

for file in sys.argv[1:]:
    process = multiprocessing.get_context("fork").Process(target=main, args=(file,))
    process.start()
    process.join()
"""


@dataclass
class Outcome:
    output: str
    # Its errors and warnings.
    findings: list

    @property
    def is_correct(self):
        return self.output.rstrip().endswith(("correct: True", "same numbers: True"))

    def __str__(self):
        lines = [f"{f['line']}: {f['severity']} {f['rule']}: {f['message']}" for f in self.findings]
        return "\n".join([self.output, *lines])


def run_batch(workspace, sources, **environment):
    """`sources` and the outcomes are by name."""
    for name, source in sources.items():
        (workspace / f"{name}.py").write_text(source)
    workspace.write(LAUNCHER, "launcher.py", prelude="")
    command = [sys.executable, "launcher.py", *(f"{name}.py" for name in sources)]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "0,1"} | environment
    done = workspace.run("run", "--no-tensors", "-o", "out", "--", *command, env=environment)
    report = json.loads((workspace / "out/report.json").read_text())
    assert report["ending"].endswith("status 0"), done.stderr
    outcomes = {name: Outcome((workspace / f"{name}.py.out").read_text(), []) for name in sources}
    for holder in (report, *report["captures"]):
        for finding in holder["findings"]:
            if finding["severity"] != "note":
                name = Path(finding["file"] or "").stem
                assert name in outcomes, finding
                outcomes[name].findings.append(finding)
    return outcomes


def run_labelled_batch(workspace, prelude, programs):
    """Each program must get exactly the findings of its `# expect:` comments or, with none, finish."""
    sources = {name: f"{prelude}{source}\nprint('ended')\n" for name, source in programs.items()}
    problems = []
    for name, outcome in run_batch(workspace, sources).items():
        lines = enumerate(sources[name].splitlines(), 1)
        labels = [(match[1], number) for number, line in lines if (match := EXPECTATION.search(line))]
        found = [(finding["rule"], finding["line"]) for finding in outcome.findings]
        if found != labels or not (labels or outcome.output.endswith("ended\n")):
            problems.append(f"{name} expects {labels}\n{outcome}")
    assert not problems, "\n\n".join(problems)


def without_labels(source):
    return re.sub(r" *# (blame|kind: \w+|a warning will do)$", "", source, flags=re.M)
