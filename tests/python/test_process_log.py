"""The log that a process under `graphstep run` writes, and the captures that keep their tensors in it."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest
import torch
from commands import assert_same_bits, raised
from safetensors.torch import load_file

pytestmark = pytest.mark.each_build

GRAPH = """
torch.set_grad_enabled(False)
x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x * 2
"""


def events_of(here, log="out/process-1.gslog"):
    return [json.loads(line) for line in here.run("info", log, "--events", status=0).stdout.splitlines()]


def summary_of(here, log="out/process-1.gslog"):
    return json.loads(here.run("info", log, "--json", status=0).stdout)


def on_line(here, events, text):
    lines = (here / "train.py").read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    return [event for event in events if event["line"] == number]


def test_the_log_has_every_threads_ops_with_streams_memory_and_waits(here):
    report, _ = here.run_program(
        GRAPH
        + """
import threading
block, side = torch.zeros(100, device="cuda"), torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
def work():
    with torch.cuda.stream(side):
        block[10:30].add_(1)
thread = threading.Thread(target=work)
thread.start(), thread.join()
block.record_stream(side)
side.synchronize()
del block
for _ in range(3): graph.replay()
torch.ones(2).neg()
""",
        status=0,
    )
    assert report["logs"] == [str(here / "out/process-1.gslog")]
    events = events_of(here)
    assert [event["number"] for event in events] == list(range(len(events)))
    assert events[-1]["event"] == "process_end"

    block = next(event for event in on_line(here, events, "block, side") if event["event"] == "allocate")
    [add] = on_line(here, events, "add_(1)")
    part = {"allocation": block["allocation"], "offset": 40, "bytes": 80, "sizes": [20], "strides": [1]}
    assert add["reads"] == add["writes"] == [part | {"argument": "self"}]
    assert add["thread"] != block["thread"] and add["stream"] != block["stream"] and add["graph"] is None
    record, wait = on_line(here, events, "wait_stream")
    assert (record["event"], record["stream"]) == ("event_record", block["stream"])
    assert (wait["event"], wait["stream"], wait["cuda_event"]) == (
        "event_wait",
        add["stream"],
        record["cuda_event"],
    )
    [recorded] = on_line(here, events, "record_stream")
    assert (recorded["allocation"], recorded["stream"]) == (block["allocation"], add["stream"])
    [waited] = on_line(here, events, "side.synchronize")
    assert (waited["scope"], waited["stream"]) == ("stream", add["stream"])
    assert ("free", block["allocation"]) in [
        (e["event"], e.get("allocation")) for e in on_line(here, events, "del block")
    ]

    captured = {event["event"]: event for event in on_line(here, events, "x * 2")}
    assert captured["op"]["graph"] == 0 and captured["allocate"]["pool"] != block["pool"] == 0
    assert [(e["name"], e["stream"]) for e in on_line(here, events, "neg()")] == [
        ("aten::ones", None),
        ("aten::neg", None),
    ]
    [graph] = summary_of(here)["graphs"]
    assert (graph["ops"], graph["replays"]) == (1, 3)


def test_weights_are_stored_once_and_a_copy_stands_alone(here):
    here.run_program(
        """
        from safetensors.torch import save_file
        torch.set_grad_enabled(False)
        model, kept = nn.Linear(1000, 1000).cuda(), []
        for rows in range(1, 5):
            x, graph = torch.randn(rows, 1000, device="cuda"), torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                y = model(x)
            kept.append((graph, x, y))
        graph.replay()
        save_file({"y": y.cpu()}, "expected.safetensors")
        """,
        status=0,
    )
    assert 4e6 < sum(file.stat().st_size for file in (here / "out").iterdir()) < 5e6
    expected = load_file(here / "expected.safetensors")["y"]
    (here / "out").rename(here / "moved")
    assert_same_bits(here.replay(capture="moved/graph-4.gstep")["output.0"], expected)

    here.run("copy", "moved/graph-4.gstep", "whole.gstep", status=0)
    shutil.copy(here / "moved/graph-4.gstep", here / "alone.gstep")
    shutil.rmtree(here / "moved")
    assert_same_bits(here.replay(capture="whole.gstep")["output.0"], expected)
    assert "process-1.gslog" in here.run("info", "alone.gstep", status=0).stdout
    for command in (["replay", "alone.gstep", "--save", "y.npy"], ["copy", "alone.gstep", "whole.gstep"]):
        message = here.run(*command, status=2).stderr
        assert "process-1.gslog, which is missing" in message and "graphstep copy" in message
    assert_same_bits(here.replay(capture="whole.gstep")["output.0"], expected)


def test_past_its_limit_the_log_has_a_gap_and_the_run_misses_nothing(here):
    source = (
        GRAPH + "for _ in range(20_000): graph.replay()\nx = x + 1  # expect: dead-input\ngraph.replay()\n"
    )
    _, done = here.run_labelled(source, "--log-limit", "100kB", status=1)
    assert "has reached --log-limit" in done.stderr
    assert (here / "out/process-1.gslog").stat().st_size < 200_000
    summary = summary_of(here)
    assert "reached its limit of 100 kB" in summary["gaps"][0]
    assert [rule for rule, _ in raised(summary)] == ["not-checked"]
    assert_same_bits(here.replay(capture="out/graph-1.gstep")["output.0"], torch.full((4,), 2.0))


def test_the_log_can_be_read_while_it_grows_and_after_a_kill(here):
    here.write(GRAPH + "import os\nprint(os.getpid(), flush=True)\nwhile True: graph.replay()\n", "train.py")
    command = ["graphstep", "run", "-o", "out", "--", sys.executable, "train.py"]
    with subprocess.Popen(command, cwd=here.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        program, counts = int(run.stdout.readline()), set()
        try:
            while len(counts) < 4:
                counts.add(summary_of(here)["events"].get("replay", 0))
                time.sleep(0.05)
        finally:
            os.kill(program, 9)
    summary = summary_of(here)
    assert summary["events"]["replay"] >= max(counts) and "was killed" in summary["gaps"][0]
    assert_same_bits(here.replay(capture="out/graph-1.gstep")["output.0"], torch.full((4,), 2.0))


def test_the_stored_log_gives_the_runs_own_findings_however_late_they_come(here):
    report, _ = here.run_labelled(
        GRAPH
        + """
first, kept, data = x, [], [{"id": [index]} for index in range(9000)]
for _ in range(3000): graph.replay()
for _ in range(2):
    x = torch.zeros(4, device="cuda")  # expect: dead-input
    graph.replay()
    kept.append(y)  # expect: overwritten-output
torch.stack(kept)
""",
        status=1,
    )
    assert raised(summary_of(here)) == raised(report["captures"][0])


def test_each_forked_process_has_a_whole_log_of_its_own(here):
    report, _ = here.run_program(
        """
        import multiprocessing
        def work(count):
            for _ in range(count): torch.ones(2, device="cuda")
        for count in (1, 2):
            child = multiprocessing.get_context("fork").Process(target=work, args=[count])
            child.start(), child.join()
        """,
        status=0,
    )
    summaries = [summary_of(here, log) for log in report["logs"]]
    assert [(summary["events"]["op"], summary["gaps"]) for summary in summaries] == [(1, []), (2, [])]


def test_a_capture_that_outlasts_the_block_it_began_in_is_not_passed(here):
    report, _ = here.run_program(
        """
        x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()):
            with torch.inference_mode():
                graph.capture_begin()
                y = x + 1
            z = x * 2
            graph.capture_end()
        """,
        status=4,
    )
    assert report["captures"][0]["verdict"] == "not-checked"


def test_a_log_is_no_capture_and_is_never_replaced(here):
    here.run_program(GRAPH, status=0)
    log = "out/process-1.gslog"
    before = (here / log).read_bytes()
    assert "not a capture" in here.run("replay", log, "--save", "y.npy", status=2).stderr
    assert "will not be replaced" in here.run("copy", "out/graph-1.gstep", log, status=2).stderr
    assert "log of a process" in here.run("info", "out/graph-1.gstep", "--events", status=2).stderr
    assert "--log-limit" in here.run("run", "--log-limit", "much", "--", "true", status=2).stderr
    assert (here / log).read_bytes() == before
