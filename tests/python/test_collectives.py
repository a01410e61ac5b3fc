"""Collectives as ops: in a supplied group, in an imitated rank, and beside real peers."""

import json

import pytest
import torch
from commands import assert_same_bits, raised
from jobs import run_job
from safetensors.torch import load_file

IMPORTS = """
import os
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from torch.nn.parallel import DistributedDataParallel
"""

EVERY_KIND = """
def exchange(x):
    rank, size = dist.get_rank(), dist.get_world_size()
    new, share = lambda rows=4: x.new_empty(rows, 2), 4 // size
    out = {"sum": x.clone(), "max": x.clone(), "broadcast": x.clone(), "reduce": x.clone()}
    work = dist.all_reduce(out["sum"], async_op=True)
    dist.all_reduce(out["max"], dist.ReduceOp.MAX)
    work.wait()
    dist.broadcast(out["broadcast"], 0)
    dist.reduce(out["reduce"], size - 1)
    dist.all_gather(parts := [new() for _ in range(size)], x)
    out["all_gather"] = torch.cat(parts)
    dist.gather(x, parts := [new() for _ in range(size)] if rank == size - 1 else None, size - 1)
    out["gather"] = torch.cat(parts or [x])
    parts = list(x.chunk(size)) if rank == size - 1 else None
    dist.scatter(out.setdefault("scatter", new(share)), parts, size - 1)
    dist.reduce_scatter(out.setdefault("reduce_scatter", new(share)), list(x.chunk(size)))
    dist.all_to_all_single(out.setdefault("all_to_all", new()), x)
    out["functional"] = functional.all_reduce(x, "sum", dist.group.WORLD).wait()
    return out
"""


def by_name(replayed, names):
    return {name: replayed[f"output.{index}"] for index, name in enumerate(names)}


def notes(result):
    return [finding["rule"] for finding in result["findings"]]


def test_check_supplies_a_group_and_variables_only_when_they_are_needed(here):
    here.write(
        IMPORTS
        + """
assert "RANK" not in os.environ and os.getenv("WORLD_SIZE") is None and not dist.is_initialized()
def plain():
    for probe in dist.is_available, dist.get_rank:
        try:
            probe(), os.environ["LOCAL_RANK"]
        except (KeyError, ValueError):
            pass
    return nn.ReLU(), (torch.ones(2),)
def variables():
    assert [os.environ[name] for name in ("LOCAL_RANK", "RANK", "WORLD_SIZE")] == ["0", "0", "1"]
    dist.init_process_group("nccl", init_method="tcp://" + os.environ["MASTER_HOST"], rank=0, world_size=1)
    return plain()
def make():
    torch.manual_seed(0)
    return DistributedDataParallel(nn.Linear(4, 2)), (torch.randn(3, 4),)
"""
    )
    assert here.check(target="model.py:plain")["job"] is None
    assert here.check(target="model.py:variables")["job"]["backend"] == "gloo"
    result = here.check("--train", "-o", "model.gstep")
    assert (result["verdict"], notes(result)[-1]) == ("replayable", "supplied-group")
    x = torch.randn(3, 4)
    assert_same_bits(here.replay(inputs=[x])["grad.module.weight"], torch.ones(3, 2).t() @ x)


def test_an_imitated_rank_receives_what_equal_peers_would_send(here):
    """PyTorch's answer is a real job whose ranks hold the same values."""
    x = "torch.arange(8.0).view(4, 2)"
    work = f"""
def work(rank):
    from safetensors.torch import save_file
    save_file(out := exchange({x}), f"real{{rank}}.safetensors")
    open("names", "w").write(" ".join(out))
"""
    run_job(here, IMPORTS + EVERY_KIND + work, "fork", status=0)
    here.write(IMPORTS + EVERY_KIND + f"def make():\n    return exchange, ({x},)")
    result = here.check("--world-size", "2", "--rank", "1", "-o", "model.gstep")
    assert (result["verdict"], notes(result)) == ("replayable", ["made-up-values"])
    assert (result["job"]["peers"], result["job"]["rank"]) == ("imitated", 1)
    made_up = by_name(here.replay(), (here / "names").read_text().split())
    for name, real in load_file(here / "real1.safetensors").items():
        assert_same_bits(made_up[name], real)


def test_a_modules_collectives_replay_with_what_each_call_received(here):
    source = """
class Exchange(nn.Module):
    def forward(self, x):
        out, peer = exchange(x), 1 - dist.get_rank()
        for request in dist.irecv(out.setdefault("recv", torch.empty_like(x)), peer), dist.isend(x, peer):
            request.wait()
        return out

def work(rank):
    from safetensors.torch import save_file
    model = Exchange()
    torch.manual_seed(rank)
    for call in range(6):
        save_file(out := model(torch.randn(4, 2)), f"real{rank}-{call}.safetensors")
    open("names", "w").write(" ".join(out))
"""
    report, _ = run_job(here, IMPORTS + EVERY_KIND + source, "fork", "--module", "Exchange", status=0)
    assert [run["replay"]["exact"] for capture in report["captures"] for run in capture["runs"][2:]] == [
        True
    ] * 8
    for rank, call, run in (0, 2, ""), (1, 4, "@retrace-2"):
        replayed = here.replay(capture=f"out/rank{rank}-Exchange-1.gstep{run}")
        replayed = by_name(replayed, (here / "names").read_text().split())
        for name, real in load_file(here / f"real{rank}-{call}.safetensors").items():
            assert_same_bits(replayed[name], real)


def test_graphs_and_prepared_models_really_communicate(here, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    source = """
BACKEND = "nccl"

class Summed(nn.Module):
    def forward(self, x):
        dist.all_reduce(y := x * 2)
        dist.broadcast(z := x + 1, 1)
        dist.all_gather(parts := [torch.empty_like(x), torch.empty_like(x)], x)
        return y + z * parts[0]

def work(rank):
    import graphstep
    torch.cuda.set_device(rank)
    model, x = Summed(), torch.zeros(3, device=f"cuda:{rank}")
    DistributedDataParallel(nn.Linear(2, 2).to(rank), device_ids=[rank])
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = model(x)
    prepared = graphstep.prepare(model, (torch.randn(3),))
    for _ in range(3):
        x.copy_(torch.randn(3) + rank)
        graph.replay()
        assert y.equal(model(x)) and prepared(x.cpu()).equal(y.cpu())
    dist.barrier(device_ids=[rank])
"""
    report, _ = run_job(here, source, "fork", status=0)
    assert [(capture["rank"], capture["made_by"]) for capture in report["captures"]] == [
        (0, "graph"),
        (1, "graph"),
    ]


def test_a_collective_can_be_stepped_over(debug):
    source = "def make():\n    return lambda x: (dist.all_reduce(y := x + 1), y * 3)[1], (torch.ones(2),)"
    debugged = debug(IMPORTS + source, world_size=4)
    op = debugged.op("collective::all_reduce")
    before, after = ({"position": op["id"] + step, "tensor": op["ins"][0]} for step in (0, 1))
    assert (debugged.value(before).tolist(), debugged.value(after).tolist()) == ([2, 2], [8, 8])


def test_a_barrier_cannot_be_captured(here):
    here.check_labelled(
        IMPORTS
        + """
def forward(x):
    dist.barrier()  # expect: host-sync
    return x + 1
def make():
    return forward, (torch.ones(2),)
"""
    )


@pytest.mark.parametrize(
    "options, rank, world_size", [((), 0, 1), (("--world-size", "8", "--rank", "3"), 3, 8)]
)
def test_a_program_runs_without_its_launcher(here, options, rank, world_size):
    source = """
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
dist.broadcast_object_list(settings := [{"rate": 0.1}], 0)
dist.all_gather_object(names := [None] * dist.get_world_size(), "node")
model = DistributedDataParallel(nn.Linear(4, 2).cuda(), device_ids=[0])
optimizer = torch.optim.SGD(model.parameters(), settings[0]["rate"])
data = torch.randn(64, 4)
sampler = torch.utils.data.DistributedSampler(data, shuffle=False)
for x in torch.utils.data.DataLoader(data, 2, sampler=sampler):
    model(x.cuda()).sum().backward()
    optimizer.step()
print(list(sampler)[:2], names)
"""
    report, done = here.run_program(IMPORTS + source, *options, status=0)
    assert done.stdout == f"{[rank, rank + world_size]} {['node'] * world_size}\n"
    assert ("is made up" if options else "is given one of one rank") in done.stderr
    [capture] = report["captures"]
    assert (capture["rank"], notes(capture)) == (rank, ["made-up-values" if options else "supplied-group"])
    assert raised(report) == []
    info = json.loads(here.run("info", capture["file"], "--json", status=0).stdout)
    assert info["format_version"] == 4


def test_a_rank_that_the_job_lacks_is_refused(here):
    done = here.run("check", "model.py:make", "--world-size", "2", "--rank", "2", status=2)
    assert "there is no rank 2 among 2" in done.stderr


def test_sharded_and_synchronised_models_keep_their_results(here):
    source = """
def work(rank):
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.optim import ZeroRedundancyOptimizer
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 2)).cuda()
    for part in model[0], model:
        fully_shard(part, mesh=dist.init_device_mesh("cuda", (2,)))
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(4):
        model(torch.randn(3, 4).cuda() + rank).sum().backward()
        optimizer.step()

    whole = torch.randn(5, 3, 2, requires_grad=True)
    own = whole.detach().split(3)[rank].requires_grad_()
    plain, synchronised = nn.BatchNorm1d(3), DistributedDataParallel(nn.SyncBatchNorm(3))
    ZeroRedundancyOptimizer(synchronised.parameters(), torch.optim.Adam)
    (expected := plain(whole)).sin().sum().backward()
    (actual := synchronised(own)).sin().sum().backward()
    torch.testing.assert_close(
        (actual, own.grad, synchronised.module.running_var),
        (expected.split(3)[rank], whole.grad.split(3)[rank], plain.running_var),
    )
"""
    report, _ = run_job(here, source, "fork", status=0)
    assert [(capture["target"], capture["verdict"]) for capture in report["captures"]] == [
        ("step 3 of FSDPSequential", "replayable")
    ] * 2
