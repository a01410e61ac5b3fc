"""Ranks in one timeline: profiler traces of a job, and the folders of its nodes."""

import csv
import json
import os
import random
import subprocess
import sys
from decimal import Decimal

import pytest
from commands import needs_window
from jobs import LOOPBACK, free_port
from traces import PUBLIC, events_of, needs_public, work

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
STEPS = 12
DELAY_US = 4000

PROFILED = """
    import time
    import torch.distributed as dist

    dist.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(nn.Linear(64, 64))
    with torch.profiler.profile(record_shapes=True) as profile:
        dist.barrier()
        for step in range(6):
            time.sleep(0.02 * (step % 3) + 0.15 * dist.get_rank())
            model(torch.randn(8, 64)).sum().backward()
    profile.export_chrome_trace(f"traces/{dist.get_rank()}.json")
    dist.destroy_process_group()
"""

UNEVEN = """
    import time
    import torch.distributed as dist

    dist.init_process_group("gloo")
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(nn.BatchNorm1d(8))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for step in range(5):
        loss = model(torch.randn(4, 8)).sum() * (2 + dist.get_rank())
        time.sleep(0.5 * (1 - dist.get_rank()))
        loss.backward()
        optimizer.step()
    dist.destroy_process_group()
"""


def write_rank(here, name, rank, *, slow=1, world_size=3, ahead_us=0, steps=range(STEPS), **header):
    """Every rank draws the same step lengths. The slow one comes DELAY_US after the others."""
    lengths, now, events = random.Random(0), 10**9 + ahead_us, []
    for step in range(STEPS):
        work_us = lengths.randrange(20_000, 30_000)
        own_us = work_us + (DELAY_US if rank == slow else 0)
        end = now + work_us + DELAY_US + 500
        if step in steps:
            events.append(work("gemm", now, own_us, 2 * step + 1))
            events.append(work(ALL_REDUCE, now + own_us, end - now - own_us, 2 * step + 2, stream=20))
        now = end
    info = {} if rank is None else {"distributedInfo": {"rank": rank, "world_size": world_size}}
    (here / name).parent.mkdir(exist_ok=True)
    (here / name).write_text(json.dumps({"traceEvents": events} | info | header))
    return name


def write_job(here):
    write_rank(here, "job/a.json", 0, host_name="<i>north")
    write_rank(here, "job/b.json", 1, ahead_us=123_456, steps=range(2, STEPS))
    write_rank(here, "job/c.json", 2, ahead_us=-40_000, steps=range(9))


def job_info(here, *paths):
    return json.loads(here.run("info", *paths, "--json", status=0).stdout)


def test_wrong_clocks_are_corrected_and_the_injected_delay_is_found(here):
    write_job(here)
    info = job_info(here, "job")
    assert info == job_info(here, "job/c.json", "job/a.json", "job/b.json")
    assert (info["kind"], info["straggler"], info["warnings"]) == ("job", 1, [])
    assert [rank["clock_ahead_ns"] for rank in info["ranks"]] == [0, 123_456_000, -40_000_000]
    assert [rank["late_ns"] for rank in info["ranks"]] == [0, 10 * DELAY_US * 1000, 0]
    assert [each["ranks"] for each in info["collectives"]] == [[0, 2]] * 2 + [[0, 1, 2]] * 7 + [[0, 1]] * 3
    assert (
        "Rank 1 is the straggler: late to 10 of 10 matched collectives, by 40.0 ms"
        in here.run("info", "job").stdout
    )

    without = job_info(here, "job/a.json", "job/c.json")
    assert (without["straggler"], without["absent_ranks"]) == (None, [[1, 1]])


def test_exports_are_aligned_and_any_two_ranks_can_be_diffed(here):
    write_job(here)
    here.run("export", "job", "--view", "timeline", "-o", "out.csv", status=0)
    ends = {}
    for row in csv.DictReader((here / "out.csv").open()):
        if row["kind"] == "collective":
            ends.setdefault(row["section"], []).append(Decimal(row["start_us"]) + Decimal(row["duration_us"]))
    assert ends["rank 0"][2:] == ends["rank 1"] and ends["rank 0"][:9] == ends["rank 2"]
    here.run("export", "job", "--view", "timeline", "-o", "out.json", status=0)
    reduces = [event for event in events_of(here / "out.json") if event["name"] == ALL_REDUCE]
    assert len(reduces) == 31 and len({event["ts"] + event["dur"] for event in reduces}) == STEPS

    diff = json.loads(here.run("diff", "job@2", "job@rank-1", "--json", status=1).stdout)
    assert (diff["left"]["count"], diff["right"]["count"]) == (18, 20)
    here.run("export", "job", "--view", "diff", "-o", "diff.txt", status=0)
    assert (here / "diff.txt").read_text().startswith("A is rank 0, B is rank 1")


@needs_window
def test_a_figure_and_a_report_name_the_straggler(here):
    write_job(here)
    here.run("export", "job/a.json", "job/b.json", "--view", "timeline", "-o", "out.svg", status=0)
    assert "the straggler: late by 40.0 ms" in (here / "out.svg").read_text()
    here.run("export", "job", "--view", "report", "-o", "out.html", status=0)
    report = (here / "out.html").read_text()
    assert "Rank 1 is the straggler" in report and "<svg" in report
    assert "&#60;i&#62;north" in report and "<i>" not in report


def test_what_is_guessed_left_out_or_unmatched_is_said(here):
    write_rank(here, "job/w_rank0.1.json", None, steps=range(5))
    write_rank(here, "job/w_rank0.2.json", None)
    write_rank(here, "job/w_rank-1.json", None, steps=range(7, STEPS))
    (here / "job/settings.json").write_text("{}")
    info = job_info(here, "job")
    assert info["straggler"] is None and info["collectives"] == []
    warnings = "\n".join(info["warnings"])
    for part in (
        "settings.json",
        "such as w_rank0.2.json",
        "taken from the file's name",
        "ranks 0, 1: not aligned",
    ):
        assert part in warnings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("info job/a.json job/a.json", "are both of rank 0"),
        ("info job/a.json larger.json", "is of a job of 3 ranks, but larger.json of one of 8"),
        ("info job/a.json plain.json", "plain.json is a trace that does not say which rank"),
        ("info job/a.json absent.json", "absent.json"),
        ("info empty", "empty has no report.json"),
        ("info job@7", "job has no rank 7; it has 0, 1, 2"),
        ("diff job job@1", "as in job@0"),
        ("export job --view graph -o out.dot", "takes one rank"),
        ("export job --view timeline -o job/b.json", "job/b.json"),
        ("job/a.json larger.json", "--against"),
    ],
)
def test_files_that_are_no_job_are_refused(here, arguments, message):
    write_job(here)
    write_rank(here, "larger.json", 1, world_size=8)
    write_rank(here, "plain.json", None)
    (here / "empty").mkdir()
    assert message in here.run(*arguments.split(), status=2).stderr


def start_ranks(here, commands):
    """One process for each rank, as on a node of its own."""
    job = LOOPBACK | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2"}
    ranks = [
        subprocess.Popen(command, cwd=here.folder, env=os.environ | job | {"RANK": str(rank)})
        for rank, command in enumerate(commands)
    ]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


def test_a_real_gloo_job_agrees_with_its_shared_clock_after_that_is_set_wrong(here):
    here.write(PROFILED, "train.py")
    (here / "traces").mkdir()
    start_ranks(here, [[sys.executable, "train.py"]] * 2)
    traces = [json.loads((here / f"traces/{rank}.json").read_text()) for rank in range(2)]
    starts = [
        sorted(event["ts"] for event in trace["traceEvents"] if event["name"].startswith("gloo:"))
        for trace in traces
    ]
    late_us = sum(max(second - first, 0) for first, second in zip(*starts, strict=True))
    traces[1]["baseTimeNanoseconds"] += 77 * 10**9
    (here / "traces/1.json").write_text(json.dumps(traces[1]))

    info = job_info(here, "traces")
    reduces = [each for each in info["collectives"] if each["kind"] == "all_reduce"]
    assert info["straggler"] == 1
    assert [rank["collectives"] for rank in info["ranks"]] == [len(own) for own in starts]
    # On busy cores a rank may leave a collective so long after the other that it goes unmatched.
    assert {each["elements"] for each in reduces} == {64 * 64 + 64}
    assert 0.3 < info["ranks"][1]["late_ns"] / (1000 * late_us) < 1.2
    assert info["ranks"][1]["clock_ahead_ns"] == pytest.approx(77 * 10**9, abs=20 * 10**6)
    assert "collectives" in job_info(here, "traces@1")["sections"][0]["lanes"]


def test_the_folders_of_two_nodes_are_one_job(here):
    here.write(UNEVEN, "train.py")
    start_ranks(
        here, [["graphstep", "run", "-o", f"nodes/{node}", "--", sys.executable, "train.py"] for node in "ab"]
    )
    info = job_info(here, "nodes/b", "nodes/a")
    assert info == job_info(here, "nodes")
    assert (info["straggler"], info["absent_ranks"]) == (0, [])
    assert info["ranks"][0]["late_ns"] > 0.25e9
    assert [rank["collectives"] for rank in info["ranks"]] == [3, 3]
    assert [finding["rule"] for finding in info["findings"]] == ["same-data"]
    assert job_info(here, "nodes/a")["absent_ranks"] == [[1, 1]]
    assert "both hold rank 0" in here.run("info", "nodes/a", "nodes/a", status=2).stderr

    diff = json.loads(here.run("diff", "nodes@0", "nodes@1", "--no-values", "--json", status=1).stdout)
    assert diff["differences"][0]["message"] == "mul takes other=2, then 3"
    here.run("export", "nodes@1", "--view", "graph", "-o", "graph.json", status=0)
    tasks = json.loads((here / "graph.json").read_text())["tasks"]
    collectives = [task for task in tasks if task["name"].startswith("collective::")]
    assert [task for task in tasks if task["stream"] == collectives[0]["stream"]] == collectives


@needs_public
def test_the_public_job_is_matched_although_half_of_its_kernels_are_missing(here):
    """Both ranks ran on one machine, so their own times say which kernels ended together."""
    files = [PUBLIC / f"kineto/job_rank{rank}.json.gz" for rank in range(2)]
    kernels = [[e for e in events_of(file) if e["name"].startswith("ncclKernel")] for file in files]
    leads = [
        second["ts"] - first["ts"]
        for first in kernels[0]
        for second in kernels[1]
        if abs(first["ts"] + first["dur"] - second["ts"] - second["dur"]) < 1000
    ]
    info = job_info(here, *files)
    assert (info["straggler"], len(info["collectives"]), info["absent_ranks"]) == (1, len(leads), [[2, 127]])
    assert info["ranks"][1]["late_ns"] == pytest.approx(1000 * float(sum(leads)), rel=0.01)
