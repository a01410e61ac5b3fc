"""A call that hands work to other threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import graphstep
import pytest
import torch
from commands import assert_same_bits
from torch import nn

POOL = ThreadPoolExecutor(2)


def in_threads(functions, x):
    results = {}
    threads = [threading.Thread(target=lambda f=f: results.update({f: f(x)})) for f in functions]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    return [results[function] for function in functions]


def in_new_pool(functions, x):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda function: function(x), functions))


def in_lasting_pool(functions, x):
    return [future.result() for future in [POOL.submit(function, x) for function in functions]]


def nested(functions, x):
    return POOL.submit(in_threads, functions, x).result()


class Scaled(nn.Linear):
    scale = 2.0

    def forward(self, x):
        return super().forward(x) * self.scale


class Branches(nn.Module):
    def __init__(self, spread):
        super().__init__()
        self.branches, self.spread = nn.ModuleList(Scaled(4, 4) for _ in range(3)), spread

    def forward(self, x):
        return torch.cat(self.spread(list(self.branches), x.relu())).sin()


@pytest.mark.parametrize("spread", [in_threads, in_new_pool, in_lasting_pool, nested])
def test_the_threads_ops_are_replayed_and_what_they_read_is_guarded(spread):
    model, start = Branches(spread).eval(), threading.Thread.start
    prepared = graphstep.prepare(model, (torch.randn(2, 4),))
    assert threading.Thread.start is start
    x = torch.randn(2, 4)
    with torch.no_grad():
        assert_same_bits(prepared(x), model(x))
        model.branches[1].scale = 3.0
        with pytest.raises(graphstep.MismatchError, match="scale"):
            prepared(x)


def test_a_fault_on_another_thread_is_named(here):
    source = """
    from concurrent.futures import ThreadPoolExecutor
    pool = ThreadPoolExecutor(1)
    def work(x):
        y = x + 1  # expect: not-checked
        return y * y.sum().item()  # expect: host-sync
    def make():
        return lambda x: pool.submit(work, x).result() + 1, (torch.randn(3),)
    """
    assert here.check_labelled(source)["verdict"] == "not-replayable"


def test_a_thread_that_waits_for_its_caller_is_no_deadlock_and_no_pass():
    class Waiting(nn.Module):
        def forward(self, x, go):
            go.wait()
            return x * 2

    def forward(x):
        go = threading.Event()
        doubled = POOL.submit(Waiting(), x, go)
        go.set()
        return doubled.result()

    with pytest.raises(graphstep.CaptureError, match="went on beside the call"):
        graphstep.prepare(forward, (torch.randn(3),))
