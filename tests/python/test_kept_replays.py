"""`graphstep run` keeps real replays, and the other commands open them as FILE@replay-N."""

import json
import os
import shutil
import sys

import kept_replays
import pytest
import torch
from commands import Workspace, needs_cuda_build
from kept_replays import assert_replay_gives, kept

COUNTER = """
    x, total = torch.zeros(4, device="cuda"), torch.zeros(4, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = total.add_(x * 2).sum()
    for replay in range(1, 7):
        x.fill_(replay)
        graph.replay()
"""


@pytest.mark.parametrize(
    "check",
    [
        pytest.param(kept_replays.check_training, marks=pytest.mark.each_build),
        pytest.param(kept_replays.check_non_finite, marks=pytest.mark.each_build),
        kept_replays.check_serving,
        pytest.param(kept_replays.check_compiled, marks=needs_cuda_build),
    ],
)
def test_kept_replays_give_what_the_program_saw(here, check):
    check(here, sys.executable)


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("counted"))
    workspace.run_labelled(COUNTER, "--keep-replays", " 2 , 4-5", status=0)
    return workspace


def test_info_and_the_log_have_each_replays_figures(counted):
    replay = json.loads(counted.run("info", "out/graph-1.gstep@replay-4", "--json", status=0).stdout)[
        "replay"
    ]
    assert replay["reason"] == "requested"
    assert [(one["path"], one["maximum"]) for one in replay["outputs"]] == [("y", 80), ("total", 20)]
    events = map(json.loads, counted.run("info", "out/process-1.gslog", "--events").stdout.splitlines())
    sums = [event["outputs"][0]["minimum"] for event in events if event["event"] == "replay_outputs"]
    assert sums == [4 * replay * (replay + 1) for replay in range(1, 7)]


def test_two_replays_are_compared_to_their_first_difference(counted):
    done = counted.run("diff", "out/graph-1.gstep@replay-4", "out/graph-1.gstep@replay-5", "--json", status=1)
    assert json.loads(done.stdout)["values"]["reason"].startswith("x starts out different")
    counted.run("diff", "out/graph-1.gstep@replay-4", "out/graph-1.gstep@replay-4", status=0)


def test_a_copy_stands_alone_with_its_replays(counted, here):
    counted.run("copy", "out/graph-1.gstep", here / "all.gstep", status=0)
    counted.run("copy", "out/graph-1.gstep@replay-5", here / "one.gstep", status=0)
    counted.run("copy", "out/graph-1.gstep", here / "bare.gstep", "--no-tensors", status=0)
    assert_replay_gives(here, "all.gstep@replay-2", {"output.0": torch.tensor(24.0)})
    # The second replay goes on from the state that the fifth has left.
    assert here.replay("--replays", 2, capture="one.gstep@replay-5")["output.0"] == 4 * (30 + 10)
    for name in ("one", "bare"):
        assert "was not kept" in here.run("info", f"{name}.gstep@replay-2", status=2).stderr


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("replay-3", "it has 2 and 4-6. To keep it"),
        ("replay-0", "numbered from 1"),
        ("last", "replay-N for 2"),
    ],
)
def test_a_replay_that_is_not_there_is_refused_with_those_that_are(counted, name, problem):
    assert problem in counted.run("replay", f"out/graph-1.gstep@{name}", "--save", "x.npy", status=2).stderr


@pytest.mark.parametrize("text", ["0", "5-2", "1,,2", "1-2-3", "-1", "every", "1.5", "9" * 30])
def test_a_bad_list_is_refused_before_the_program_runs(here, text):
    done = here.run("run", f"--keep-replays={text}", "--", "touch", "ran", status=2)
    assert "--keep-replays takes" in done.stderr and not list(here.folder.iterdir())


def test_a_replay_with_a_finding_has_the_memory_that_it_really_read(here):
    source = """
        x = torch.ones(4, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = x + 1
        graph.replay()
        del x  # expect: dead-input
        other = torch.full((4,), 7.0, device="cuda")
        graph.replay()
        torch.save(y.cpu(), "seen.pt")
        graph.replay()
        del graph
    """
    report, _ = here.run_labelled(source, status=1)
    assert kept(report) == [{2: "finding", 3: "last"}]
    assert_replay_gives(here, "out/graph-1.gstep@replay-2", {"output.0": torch.load(here / "seen.pt")})
    diagram = report["captures"][0]["findings"][0]["diagram"]
    assert [(owner["name"], owner["freed"] >= 0) for owner in diagram["owners"]] == [
        ("x", True),
        ("a tensor from train.py:11", False),
    ]
    assert [access["op"] for access in diagram["accesses"]] == ["ones", "full", "add in a replay"]


def test_overflows_that_a_loss_scaler_expects_are_no_warning(here):
    source = """
        model, scaler = nn.Linear(4, 4).cuda(), torch.amp.GradScaler(init_scale=2.0**30)
        optimizer, x = torch.optim.SGD(model.parameters(), 0.1), torch.ones(2, 4, device="cuda")
        graph = torch.cuda.CUDAGraph()
        scaler.scale(torch.ones((), device="cuda"))
        with torch.cuda.graph(graph):
            with torch.autocast("cuda", cache_enabled=False):
                loss = model(x).float().sum()
            scaler.scale(loss).backward()
        for _ in range(20):
            graph.replay()
            scaler.step(optimizer)
            scaler.update()
        assert scaler.get_scale() < 2.0**20
    """
    here.run_labelled(source, status=0)


def test_state_that_does_not_fit_is_said_and_the_program_goes_on(here):
    source = """
        cache = torch.zeros(10 << 20, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = cache[:4].add_(1).neg().add(2).sqrt()
        for _ in range(4):
            graph.replay()  # expect: non-finite
    """
    report, _ = here.run_labelled(source, status=0, env=os.environ | {"GRAPHSTEP_GPU_MEMORY": "100MiB"})
    [note] = [finding for finding in report["captures"][0]["findings"] if finding["rule"] == "not-kept"]
    assert kept(report) == [{}] and note["replay"] == 3 and "needs 41.9 MB more" in note["message"]


@pytest.mark.parametrize("option", ["--no-tensors", "--keep-replays=none"])
def test_nothing_is_kept_if_that_is_asked_for(here, option):
    report, _ = here.run_labelled(COUNTER, option, status=0)
    events = map(json.loads, here.run("info", "out/process-1.gslog", "--events").stdout.splitlines())
    ranges = {
        one["maximum"] for event in events if event["event"] == "replay_outputs" for one in event["outputs"]
    }
    assert kept(report) == [{}] and ranges <= {"nan"}


def test_keeping_leaves_the_programs_allocator_as_it_would_be(here):
    source = COUNTER + "    print(torch.cuda.memory_allocated(), torch.cuda.max_memory_reserved())\n"
    outputs = {here.run_program(source, f"--keep-replays={which}")[1].stdout for which in ("all", "none")}
    assert len(outputs) == 1


def test_a_kept_replay_without_its_log_says_what_is_missing(counted, here):
    shutil.copy(counted / "out/graph-1.gstep", here / "alone.gstep")
    assert (
        "which is missing" in here.run("replay", "alone.gstep@replay-2", "--save", "x.npy", status=2).stderr
    )


def test_a_variable_that_another_shadows_is_an_input_too(here):
    source = """
        x = torch.ones(4, device="cuda")
        def capture(x):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                y = x + globals()["x"]
            return graph, x, y
        capture(torch.ones(4, device="cuda"))
    """
    here.run_labelled(source, status=0)
    inputs = json.loads(here.run("info", "out/graph-1.gstep", "--json").stdout)["inputs"]
    assert {port["path"] for port in inputs} == {"x", "x'"}
