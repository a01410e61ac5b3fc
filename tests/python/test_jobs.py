"""`graphstep run` around a launcher: a capture for each rank, and the rules that compare ranks."""

import json
import os
import signal
import subprocess
import time

import pytest
from capture_format import CaptureFile
from commands import assert_same_bits, raised
from jobs import LOOPBACK, free_port, job_command, line_of, processes_in, run_job, torchrun, write_job
from safetensors.torch import load_file

both_launchers = pytest.mark.parametrize("launcher", ["torchrun", "spawn"])

TRAINING = """
class Stream(torch.utils.data.IterableDataset):
    def __init__(self, shard):
        self.shard, self.transform = shard, nn.Linear(4, 4).requires_grad_(False)
    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        for index in range(worker.id, 40, worker.num_workers):
            if SHARDED and index // 2 % 2 != self.shard:
                continue
            yield self.transform(torch.full([4], index / 40)), torch.full([2], index % 3.0)

def work(rank):
    from safetensors.torch import save_file
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))
    model = DistributedDataParallel(layers)
    optimizer = torch.optim.Adam(model.parameters())
    loader = torch.utils.data.DataLoader(Stream(rank), 4, num_workers=2, multiprocessing_context="fork")
    for step, (x, y) in enumerate(loader):
        output = model(x)
        loss = F.mse_loss(output, y)
        loss.backward()
        optimizer.step()
        dist.all_reduce(loss := loss.detach())
        if step == 2:
            kept = {"state." + name: value for name, value in model.state_dict().items()}
            kept |= {"grad." + name: value.grad for name, value in model.named_parameters()}
            save_file(kept | {"output.0": output.detach()}, f"own{rank}.safetensors")
        optimizer.zero_grad()
    open(f"loss{rank}", "w").write(loss.item().hex())
"""

LOOP = """
def work(rank):
    model = nn.Linear(4, 2)
    for step in range(5):
        y = model(torch.randn(3, 4) + rank).detach()
        dist.all_reduce(y)
        if step == {step}:
            {fault}
        dist.barrier()
"""


def job_findings(report):
    return [finding for finding in report["findings"] if finding["rule"] != "exception"]


def whereabouts(finding):
    return [(part["line"], part["message"]) for part in finding["consequences"] if ": " in part["message"]]


@both_launchers
def test_each_rank_of_a_healthy_job_gets_a_capture_that_replays_alone(here, launcher):
    report, _ = run_job(here, "SHARDED = True" + TRAINING, launcher, status=0)
    assert report["findings"] == []
    assert [(rank["rank"], rank["world_size"], rank["peers"]) for rank in report["ranks"]] == [
        (0, 2, "real"),
        (1, 2, "real"),
    ]
    assert [(capture["rank"], capture["verdict"], capture["findings"]) for capture in report["captures"]] == [
        (0, "replayable", []),
        (1, "replayable", []),
    ]
    own = load_file(here / "own1.safetensors")
    replayed = here.replay(capture="out/rank1-step-1.gstep")
    for name, expected in own.items():
        assert_same_bits(replayed[name], expected)
    assert not load_file(here / "own0.safetensors")["output.0"].equal(own["output.0"])

    if launcher == "spawn":
        watched = (here / "loss0").read_text()
        subprocess.run(job_command("fork"), cwd=here.folder, env=os.environ | LOOPBACK, check=True)
        assert (here / "loss0").read_text() == watched


@both_launchers
def test_a_loader_that_shards_by_worker_alone(here, launcher):
    report, _ = run_job(here, "SHARDED = False" + TRAINING, launcher, status=0)
    assert raised(report) == [("same-data", line_of(here, "output = model(x)"))]
    assert "ranks 0 and 1" in report["findings"][0]["message"]


@both_launchers
def test_ranks_that_disagree_in_shape(here, launcher):
    fault = "dist.all_reduce(torch.ones(1000 + 1000 * rank))"
    report, _ = run_job(here, LOOP.format(step=3, fault=fault), launcher, "--timeout", "3", status=3)
    [finding] = job_findings(report)
    assert (finding["rule"], finding["line"]) == ("collective-mismatch", line_of(here, fault))
    assert "collective 8 of the job: rank 0 calls all_reduce (sum) of float32[1000]" in finding["message"]
    assert "rank 1 calls all_reduce (sum) of float32[2000]" in finding["message"]
    assert [capture["rank"] for capture in report["captures"]] == [0, 1]


@both_launchers
def test_a_hang_ends_with_each_ranks_last_op_and_line(here, launcher):
    fault = "dist.all_gather([y, y.clone()], y) if rank == 0 else nap()"
    source = LOOP.format(step=2, fault=fault) + "def nap():\n    time.sleep(600)\n"
    report, done = run_job(here, source, launcher, "--timeout", "4", status=3)
    [finding] = report["findings"]
    line = line_of(here, fault)
    assert (report["ending"], finding["rule"], finding["line"]) == ("hung", "collective-mismatch", line)
    assert whereabouts(finding) == [
        (
            line,
            "rank 0: last op all_gather of 2 times float32[3×2], its collective 6; "
            f"was waiting at job.py:{line}",
        ),
        (
            line_of(here, "dist.all_reduce(y)"),
            "rank 1: last op all_reduce (sum) of float32[3×2], its collective 5; "
            f"was still running at job.py:{line_of(here, 'time.sleep')}",
        ),
    ]
    assert "was waiting at" in done.stderr
    assert [raised(capture) for capture in report["captures"]] == [[("timeout", line)], []]
    assert processes_in(here.folder) == []


@both_launchers
def test_a_killed_rank_is_named_and_keeps_its_capture(here, launcher):
    fault = "rank == 1 and os.kill(os.getpid(), signal.SIGKILL)"
    report, _ = run_job(here, LOOP.format(step=3, fault=fault), launcher, status=3)
    [finding] = job_findings(report)
    assert (finding["rule"], finding["line"]) == ("rank-lost", line_of(here, "dist.all_reduce(y)"))
    assert finding["message"].startswith("Rank 1,")
    assert [(capture["rank"], capture["verdict"]) for capture in report["captures"]] == [
        (0, "replayable"),
        (1, "replayable"),
    ]
    assert processes_in(here.folder) == []


@pytest.mark.parametrize(
    "fault, status, words",
    [
        (
            "dist.all_reduce(y, [dist.ReduceOp.SUM, dist.ReduceOp.MAX][rank])",
            1,
            "rank 1 calls all_reduce (max)",
        ),
        ("dist.broadcast(y, 0) if rank else dist.all_reduce(y)", 3, "broadcast of float32[3×2] from rank 0"),
        ("dist.recv(y, 1 - rank)", 3, "recv of float32[6] from rank"),
        ("if rank == 0: return", 3, "rank 1 calls barrier, and rank 0 never answers"),
    ],
    ids=["silent", "kind", "deadlock", "left"],
)
def test_other_disagreements(here, fault, status, words):
    report, _ = run_job(here, LOOP.format(step=1, fault=fault), "fork", "--timeout", "2", status=status)
    [finding] = job_findings(report)
    assert finding["rule"] == "collective-mismatch"
    assert words in finding["message"]


def test_a_ranks_exception_is_no_mismatch(here):
    fault = "assert rank == 0, 'no such file'"
    report, _ = run_job(here, LOOP.format(step=4, fault=fault), "fork", status=3)
    assert job_findings(report) == []
    assert ("Rank 1 ended with AssertionError: no such file", line_of(here, fault)) in [
        (finding["message"], finding["line"]) for finding in report["findings"]
    ]


def start_job(here, *words, folder="out"):
    command = ["graphstep", "run", "-o", folder, *words]
    options = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
        "text": True,
    }
    return subprocess.Popen(command, cwd=here.folder, env=os.environ | LOOPBACK, **options)


def test_a_rank_in_a_debugger_is_waited_for_and_an_interrupt_says_who_waits(here):
    stop = "rank == 0 and (setattr(sys, 'stdin', open('keys')), breakpoint())"
    write_job(here, LOOP.format(step=1, fault=stop))
    os.mkfifo(here / "keys")
    with (
        start_job(here, "--timeout", "2", "--", *job_command("fork")) as job,
        open(here / "keys", "r+b", buffering=0),
    ):
        assert "job.py" in job.stdout.readline()
        time.sleep(5)
        assert job.poll() is None
        job.send_signal(signal.SIGTERM)
        assert job.wait(60) == 130
    [finding] = job_findings(json.loads((here / "out/report.json").read_text()))
    assert "rank 1 calls barrier, and rank 0 never answers" in finding["message"]


def test_nodes_are_judged_together(here):
    write_job(
        here, LOOP.format(step=3, fault="dist.all_reduce(y, [dist.ReduceOp.SUM, dist.ReduceOp.MAX][rank])")
    )
    port = free_port()
    nodes = [
        start_job(
            here, "--", *torchrun("--nnodes", "2", "--node-rank", n, "--master-port", port), folder=f"node{n}"
        )
        for n in "01"
    ]
    for node in nodes:
        node.communicate(timeout=300)
    assert [node.returncode for node in nodes] == [0, 0]
    assert "collective-mismatch" not in here.run("info", "node0").stdout
    assert "collective-mismatch" in here.run("info", "node1", "node0").stdout


def test_overlap_and_other_uses_of_the_model_are_left_alone(here):
    source = """
def work(rank):
    model, x = nn.Linear(4, 2), torch.randn(3, 4) + rank
    if hasattr(torch.jit, "trace"):
        torch.jit.trace(model, x)
    torch.func.vmap(model)(x)
    y = model(x).detach()
    if rank == 0:
        pending = dist.all_reduce(y, async_op=True)
        dist.send(x, 1)
        pending.wait()
    else:
        dist.recv(x.view(12), 0)
        dist.all_reduce(y)
    pending = dist.irecv(x, 1 - rank)
    time.sleep(4)
    dist.send(torch.ones(3, 4), 1 - rank)
    pending.wait()
    try:
        next(iter([]))
    except StopIteration:
        dist.destroy_process_group()
        sys.exit(0)
"""
    report, _ = run_job(here, source, "fork", status=0)
    assert report["findings"] == []
    assert [capture["verdict"] for capture in report["captures"]] == ["replayable"] * 2


@pytest.mark.parametrize("seed, rules", [("0", ["same-data"]), ("rank", [])])
def test_a_step_spans_accumulation_and_skips_evaluation(here, seed, rules):
    source = f"""
def work(rank):
    model = DistributedDataParallel(nn.Linear(4, 2))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with torch.no_grad():
        for _ in range(10 if rank == 0 else 9):
            model(torch.ones(3, 4))
    torch.manual_seed({seed})
    for step in range(5):
        with model.no_sync():
            model(torch.randn(3, 4)).sum().backward()
        model(torch.randn(3, 4)).sum().backward()
        optimizer.step()
"""
    report, _ = run_job(here, source, "fork", status=0)
    assert [finding["rule"] for finding in report["findings"]] == rules
    rows = CaptureFile(report["captures"][0]["file"]).rows
    names = [rows("operators")[op["operator"]]["name"] for op in rows("ops")]
    assert (names.count("aten::addmm"), names.count("collective::all_reduce")) == (2, 1)
