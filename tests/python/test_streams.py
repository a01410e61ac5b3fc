"""The schedule, the replay on it, what is said about it, and the graph's exports."""

import gzip
import json
import subprocess
import xml.etree.ElementTree as ET

import networkx as nx
import numpy as np
import pytest
import torch
from commands import ROOT, assert_same_bits, load_module, needs_window
from schedules import assert_nimbles_guarantees, assert_safe, exported_tasks, graph_of, matched

HAZARDS = """
    @torch.library.custom_op("streams::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2
    def make():
        torch.manual_seed(0)
        conv, state = nn.Conv2d(8, 8, 3).requires_grad_(False), torch.ones(200, 200)
        def forward(x):
            slow = (state @ x @ x).tanh()
            state.mul_(0.5)
            buffer = torch.empty_like(slow)
            buffer[:100], buffer[100:] = x[:100], F.dropout(slow[100:])
            noise = torch.rand_like(slow) + torch.zeros_like(slow)
            total = torch.add(x, noise, out=x.new_empty(0))
            with torch.backends.mkldnn.flags(enabled=False):
                plain = conv(x.view(2, 8, 50, 50))
            return buffer, twice(total), plain, conv(slow.view(2, 8, 50, 50)), slow.new_empty(0)
        return forward, (torch.randn(200, 200),)
"""


def test_streams_give_eagers_bits_whatever_the_ops_share(here):
    source = here.write(HAZARDS)
    schedule = here.check("-o", "model.gstep", "--warm-ups", "0")["schedule"]
    tasks = exported_tasks(here)
    assert_nimbles_guarantees(tasks, schedule)
    assert (
        schedule["concurrency"]
        == len(tasks) - matched(nx.transitive_closure_dag(graph_of(tasks, "deps")).edges)
        > 2
    )
    measured = schedule["measured"]
    assert (
        measured["multi_stream"]["equals_serial"]
        and measured["multi_stream"]["streams"] == schedule["streams"]
    )
    assert all(
        time["runs"] >= 3 and time["shortest_ns"] <= time["median_ns"] <= time["longest_ns"]
        for time in measured.values()
    )
    assert (
        schedule["launch_overhead_saved_ns"]
        == measured["eager"]["median_ns"] - measured["one_stream"]["median_ns"]
    )

    forward, args = load_module(source).make()
    expected = forward(*args)
    for streams in ("0", "2"):
        outputs = here.replay("--streams", streams, "--import", "model.py")
        for index, tensor in enumerate(expected):
            assert_same_bits(outputs[f"output.{index}"], tensor)

    capped = exported_tasks(here, "--streams", "2")
    assert_safe(capped)
    assert {task["stream"] for task in capped} == {0, 1}
    assert {task["stream"] for task in capped if task["critical"]} == {0}
    longest = nx.DiGraph(
        (dep, task["id"], {"weight": task["time_ns"]}) for task in tasks for dep in [-1, *task["deps"]]
    )
    assert schedule["critical_path_ns"] == nx.dag_longest_path_length(longest)
    assert (
        f"at most {schedule['total_work_ns'] / schedule['critical_path_ns']:.2f}x"
        in here.run("info", "model.gstep").stdout
    )


def test_an_op_that_throws_on_a_stream_is_reported(here):
    here.write("""
        def make():
            table = torch.randn(5)
            return (lambda ids: (table.sin().sum() + table[ids].cos())), (torch.tensor([0, 3]),)
    """)
    here.check("-o", "model.gstep", "--no-timing")
    np.save(here / "far.npy", np.array([0, 9]))
    done = here.run(
        "replay", "model.gstep", "--inputs", "far.npy", "--streams", "0", "--save", "out", status=3
    )
    assert "op 2 (index) raised" in done.stderr


@pytest.mark.parametrize("mishap", ["raise ValueError", "os.abort()"])
def test_a_mishap_while_timing_costs_only_the_times(here, mishap):
    here.write(f"""
        import os
        # Counted where graphstep cannot see it.
        calls = os.open(__file__, os.O_RDONLY)
        def forward(x):
            if os.lseek(calls, 1, os.SEEK_CUR) == 8:
                {mishap}
            return x.sin()
        def make():
            return forward, (torch.ones(3),)
    """)
    result = here.check()
    assert (result["verdict"], result["schedule"]["measured"]["eager"]) == ("replayable", None)


def test_live_memory_is_pytorchs_own(here):
    source = here.write("""
        def forward(x):
            kept = x.repeat(2)
            return x.repeat(8).sin().sum() + kept.sum()
        def make():
            return forward, (torch.ones(1000),)
    """)
    memory = here.check("--no-timing")["memory"]
    forward, args = load_module(source).make()
    with torch.profiler.profile(profile_memory=True) as profile:
        forward(*args)
    changes = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    peak = (
        torch.tensor([event.nbytes() for event in sorted(changes, key=lambda event: event.start_ns())])
        .cumsum(0)
        .max()
    )
    assert memory["peak_bytes"] - memory["resident_bytes"] == peak
    assert [entry["bytes"] for entry in memory["alive_at_peak"]] == [32000, 32000, 8000, 4000]


@needs_window
def test_names_stay_text_in_every_export(here):
    name = '<b>"{a}|\\N&amp;'
    here.write(f"""
        def make():
            model = nn.Sequential()
            model.add_module({name!r}, nn.Sequential(nn.Linear(2, 2), nn.ReLU()))
            return (lambda x: model(x) * x.cos()), (torch.ones(2),)
    """)
    here.check("-o", "model.gstep", "--no-timing")
    for extension in ("svg", "pdf", "png", "dot"):
        here.run(
            "export", "model.gstep", "--view", "graph", "-o", f"graph.{extension}", "--depth", "3", status=0
        )
    drawn_by_dot = subprocess.run(
        ["dot", "-Tsvg", here / "graph.dot"], capture_output=True, check=True
    ).stdout
    for svg in (drawn_by_dot, (here / "graph.svg").read_bytes()):
        assert any(name in text for text in ET.fromstring(svg).itertext())
    assert any(name in task["module"] for task in exported_tasks(here))
    assert b"/FontFile" in (here / "graph.pdf").read_bytes()
    assert (here / "graph.png").read_bytes().startswith(b"\x89PNG")
    assert (
        "a graph is exported to"
        in here.run("export", "model.gstep", "--view", "graph", "-o", "x.csv", status=2).stderr
    )


def test_a_schedule_that_was_never_run_is_called_simulated(here):
    (here / "model.gstep").write_bytes(gzip.decompress((ROOT / "tests/formats/1.gstep.gz").read_bytes()))
    here.run("export", "model.gstep", "--view", "timeline", "-o", "trace.json", status=0)
    lanes = json.loads((here / "trace.json").read_text())["otherData"]
    assert [method for name, method in lanes.items() if "streams" in name] == [
        "not measured: as if each had a processor"
    ]
    assert any(name.startswith("Simulated on") for name in lanes)
