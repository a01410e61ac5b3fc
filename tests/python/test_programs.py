"""Each program in tests/programs has one fault, and none with `--fixed`. One of the kind `clean` has none."""

import tomllib

import pytest
import torch
from batches import run_batch, run_labelled_batch, without_labels
from commands import ROOT, Workspace, needs_cuda_build

# PyTorch 2.16 allows what these do.
ALLOWED = ("loader_thread_pins", "private_generator") if torch.__version__ >= "2.16" else ()
SOURCES = {
    path.stem: path.read_text()
    for path in sorted((ROOT / "tests/programs").glob("*.py"))
    if not path.stem.startswith(ALLOWED)
}
PROGRAMS_IN_BATCH = 10
SWITCH = 'fixed = "--fixed" in sys.argv'
NO_CAUSE = {"exception", "not-recorded", "not-checked", "no-capture"}
IMPORTS = """import collections, dataclasses, functools, types, torch
import torch.nn.functional as F
from torch import nn

current = torch.cuda.current_stream
zeros, randn = (functools.partial(make, device="cuda") for make in (torch.zeros, torch.randn))
"""


def fault_of(source, outcome):
    blamed = {number for number, text in enumerate(source.splitlines(), 1) if text.endswith("# blame")}
    causes = [finding for finding in outcome.findings if finding["rule"] not in NO_CAUSE]
    may_warn = "# a warning will do" in source
    if not any(f["line"] in blamed and (may_warn or f["severity"] == "error") for f in causes):
        return f"no cause at lines {sorted(blamed)}"
    return "one cause has several findings" if len({(f["rule"], f["line"]) for f in causes}) > 1 else None


@needs_cuda_build
@pytest.mark.parametrize("first", range(0, len(SOURCES), PROGRAMS_IN_BATCH))
def test_each_fault_is_named_once_and_each_right_program_passes(tmp_path, first):
    chosen = dict(list(SOURCES.items())[first : first + PROGRAMS_IN_BATCH])
    forms = {
        f"{name}_fixed" if fixed else name: without_labels(source).replace(SWITCH, f"fixed = {fixed}")
        for name, source in chosen.items()
        for fixed in (False, True)
        if fixed or SWITCH in source
    }
    problems = []
    for name, outcome in run_batch(Workspace(tmp_path), forms).items():
        if name in chosen:
            problem = fault_of(chosen[name], outcome)
        else:
            problem = (
                "a false alarm" if outcome.findings else None if outcome.is_correct else "a wrong result"
            )
        problems += [f"{name}: {problem}\n{outcome}"] if problem else []
    assert not problems, "\n\n".join(problems)


@needs_cuda_build
@pytest.mark.parametrize("file", ["faulty", "right"])
def test_short_programs_get_exactly_the_findings_that_they_expect(here, file):
    programs = tomllib.loads((ROOT / f"tests/programs/short/{file}.toml").read_text())
    run_labelled_batch(here, IMPORTS, programs)


@pytest.mark.each_build
def test_a_finding_tells_which_replay_and_which_other_lines(here):
    source = """
        x, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
        settings = {"scale": 1.0}
        with torch.cuda.graph(graph):
            y = x * settings["scale"]  # expect: frozen-value
        for step in range(7):
            settings["scale"] = 1.0 + (step > 3)
            graph.replay()
    """
    report, _ = here.run_labelled(source, status=1)
    [capture] = report["captures"]
    [finding] = capture["findings"]
    assert (capture["replays"], finding["replay"]) == (7, 5)
    assert finding["related"] == [
        {"file": finding["file"], "line": finding["line"] + 3, "role": "the graph is replayed here"}
    ]
    assert finding["message"].startswith("settings['scale'] is 2.0 at the replay at train.py")


def test_a_probe_that_fails_is_not_the_programs_error(here):
    source = """
        from graphstep._run import input_variables
        input_variables.InputVariables.log_changes = None
        x, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = x + 1
        graph.replay()  # expect: not-checked
        assert y.tolist() == [1] * 4
    """
    here.run_labelled(source, status=4)
