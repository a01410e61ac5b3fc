"""Collectives among a program's other work: on the streams that NCCL would give them, and with its waits."""

import pytest
from batches import run_labelled_batch
from jobs import line_of, run_job

SETUP = """import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks

dist.init_process_group("nccl", rank=0, world_size=1, store=dist.HashStore())
x, graph, side = torch.ones(4, 4, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.Stream()
current = torch.cuda.current_stream
with torch.cuda.graph(graph):
    y = x * 2
graph.replay()
"""
FAULTY = {
    "work_not_awaited": """
dist.all_reduce(x, async_op=True)
graph.replay()  # expect: stream-race
""",
    "work_awaited_too_late": """
work = dist.all_reduce(y, async_op=True)
total = y.sum()  # expect: stream-race
work.wait()
""",
    "work_awaited_by_another_stream": """
work = dist.all_reduce(y, async_op=True)
with torch.cuda.stream(side):
    work.wait()
y.sum()  # expect: stream-race
""",
    "input_overwritten_by_the_next_replay": """
work = dist.all_gather([torch.empty_like(y)], y, async_op=True)
graph.replay()  # expect: stream-race
work.wait()
""",
    "future_not_awaited": """
future = dist.all_reduce(y, async_op=True).get_future()
y.sum()  # expect: stream-race
""",
    "blocking_call_on_a_side_stream": """
with torch.cuda.stream(side):
    dist.all_reduce(y)  # expect: stream-race
""",
    "barrier_of_a_gloo_group": """
staging = torch.zeros(4, 4).pin_memory()
staging.copy_(y, non_blocking=True)
dist.barrier(dist.new_group(backend="gloo"))
staging.sum()  # expect: host-race
""",
    "not_awaited_in_a_capture": """
with torch.cuda.graph(torch.cuda.CUDAGraph()):
    z = x + 1
    dist.all_reduce(z, async_op=True)  # expect: unjoined-stream
""",
    "used_too_soon_in_a_capture": """
with torch.cuda.graph(other := torch.cuda.CUDAGraph()):
    z = x + 1
    work = dist.all_reduce(z, async_op=True)
    total = z.sum()  # expect: stream-race
    work.wait()
other.replay()
""",
    "output_kept_and_sent_later": """
graph.replay()
kept = y.detach()  # expect: overwritten-output
graph.replay()
dist.all_gather([torch.empty_like(y)], kept)
""",
    "captured_tensor_freed": """
count = torch.ones(4, device="cuda")
with torch.cuda.graph(other := torch.cuda.CUDAGraph()):
    z = x + 1
    dist.all_reduce(count)
del count  # expect: dead-input
other.replay()
""",
}
RIGHT = {
    "awaited": "dist.all_reduce(x, async_op=True).wait()\ngraph.replay()",
    "device_awaited": "dist.all_reduce(x, async_op=True)\ntorch.cuda.synchronize()\ngraph.replay()",
    "polled": "work = dist.all_reduce(x, async_op=True)\nwhile not work.is_completed(): pass\ngraph.replay()",
    "followed_in_its_group": "dist.all_reduce(x, async_op=True)\ndist.barrier()\ngraph.replay()",
    "overlapped": "work = dist.all_reduce(y.clone(), async_op=True)\ngraph.replay()\nwork.wait()",
    "functional": "x.copy_(functional.all_reduce(y, 'sum', dist.group.WORLD))\ngraph.replay()",
    "future_awaited_by_another_stream": """
side.wait_stream(current())
with torch.cuda.stream(side):
    future = dist.all_reduce(x, async_op=True).get_future().then(lambda done: done.value()[0].div_(2))
future.wait()
graph.replay()
assert y.tolist() == [[1] * 4] * 4
""",
    "barrier_waits_for_the_stream": """
staging = torch.zeros(4, 4).pin_memory()
staging.copy_(y, non_blocking=True)
dist.barrier(dist.new_group())
staging.sum()
""",
    "awaited_in_a_capture": """
with torch.cuda.graph(other := torch.cuda.CUDAGraph()):
    gathered = torch.empty(4, 4, device="cuda")
    work = dist.all_gather([gathered], x + 1, async_op=True)
    z = x * 5
    work.wait()
    total = (gathered + z).sum()
for _ in range(8):
    other.replay()
    assert total.item() == 7 * 16
""",
    "left_under_way_by_a_custom_op": """
works = []
@torch.library.custom_op("demo::begin", mutates_args=["values"])
def begin(values: torch.Tensor) -> None:
    works.append(dist.all_reduce(values, async_op=True))
begin(x)
works[0].wait()
graph.replay()
""",
    "communication_hook": """
side.wait_stream(current())
with torch.cuda.stream(side):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4).cuda())
    model.register_comm_hook(None, default_hooks.fp16_compress_hook)
    for _ in range(11):
        model.zero_grad()
        model(x).sum().backward()
current().wait_stream(side)
model.zero_grad()
with torch.cuda.graph(other := torch.cuda.CUDAGraph()):
    model(x).sum().backward()
other.replay()
assert model.module.weight.grad.tolist() == [[4] * 4] * 4
""",
}
TWO_RANKS = """
    BACKEND = "nccl"
    def work(rank):
        torch.cuda.set_device(rank % torch.cuda.device_count())
        x, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = x * 2
        for step in range(1, 4):
            x.fill_(step)
            dist.all_reduce(x, async_op=True)
            torch.cuda.synchronize()
            graph.replay()
            assert y.tolist() == [4 * step] * 4
            transfer = dist.isend(x, 1) if rank == 0 else dist.irecv(x, 0)
            graph.replay()  # on the rank that receives, this is too soon
            transfer.wait()
"""


@pytest.mark.each_build
@pytest.mark.parametrize("programs", [FAULTY, RIGHT], ids=["faulty", "right"])
def test_programs_get_exactly_the_findings_that_they_expect(here, programs):
    run_labelled_batch(here, SETUP, programs)


def test_a_receive_races_with_a_replay_and_a_send_does_not(here):
    report, _ = run_job(here, TWO_RANKS, "torchrun", status=1)
    assert report["ending"].endswith("status 0")
    [(rank, finding)] = [(capture["rank"], f) for capture in report["captures"] for f in capture["findings"]]
    assert (rank, finding["rule"], finding["line"]) == (1, "stream-race", line_of(here, "too soon"))
    assert "written by collective::recv" in finding["message"]
    assert "call wait() on the work" in finding["fix"]


def test_an_imitated_rank_has_the_same_race(here):
    source = """
        import torch.distributed as dist
        dist.init_process_group("nccl")
        x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = x * 2
        dist.all_reduce(x, async_op=True).wait()
        graph.replay()
        assert y.tolist() == [16] * 4
        dist.all_reduce(x, async_op=True)
        graph.replay()  # expect: stream-race
    """
    here.run_labelled(source, "--world-size", "8", "--rank", "3", status=1)
