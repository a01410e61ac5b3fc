"""Watching leaves PyTorch as it was, and what was not seen is no pass."""

import json
import subprocess
import sys

import graphstep
import pytest
import torch
from commands import raised
from test_interception import TAKE_THE_KEY

PROGRAM = """
    import contextlib, ctypes, sys, threading
    import torch.jit._builtins, torch.optim.optimizer as optimizers
    import graphstep

    def registries():
        owners = (torch, torch.Tensor, nn.Module, F, torch.fft, torch.cuda.graphs)
        tables = [{name: value for name, value in vars(owner).items() if callable(value)} for owner in owners]
        hooks = optimizers._global_optimizer_post_hooks, nn.modules.module._global_forward_hooks
        return tables, dict(torch.jit._builtins._get_builtin_table()), list(map(dict, hooks)), sys.gettrace()

    def is_mapped_apart():
        # By default glibc gives a large block a mapping of its own, which begins 16 bytes before it.
        library = ctypes.CDLL(None)
        library.malloc.restype = ctypes.c_void_p
        return all(library.malloc(31 << 20) % 4096 == 16 for _ in range(3))

    def importing(x):
        import late
        torch.overrides.get_testing_overrides()
        return x * 2

    def raising(x):
        raise ValueError

    graphstep.prepare, nn.Linear(1, 1)(torch.ones(1))
    before, x = registries(), torch.randn(2, 3, 4, 4)
    graphstep.prepare(importing, (x,))
    with contextlib.suppress(graphstep.CaptureError):
        graphstep.prepare(raising, (x,))
    net = nn.Sequential(nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)).eval()
    results = []
    def work():
        results.extend(graphstep.prepare(net, (x,), fold_batch_norm=True) for _ in range(3))
    threads = [threading.Thread(target=work) for _ in range(2)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert len(results) == 6 and registries() == before and is_mapped_apart()
    import late
    assert late.ones is torch.ones and late.table == {torch.zeros: [torch.full]}
    assert torch.rand in torch.overrides.get_ignored_functions()
    assert torch.ones_like in torch.overrides.get_testing_overrides()
    assert torch.equal(torch.func.jvp(lambda t: t * 2, (x,), (x,))[1], x * 2)
"""


def test_prepare_leaves_no_trace(here):
    here.write("from torch import ones\ntable = {torch.zeros: [torch.full]}", "late.py")
    done = subprocess.run([sys.executable, here.write(PROGRAM)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


THREADED = """
    from multiprocessing.pool import ThreadPool
    pool = ThreadPool(1)
    def work(x):
        return x * x.sum().item()  # expect: not-checked
    def make():
        return lambda x: pool.apply(work, (x + 1,)) + 1, (torch.randn(3),)
"""


def test_ops_on_a_thread_that_is_fed_by_a_queue_are_no_pass(here):
    assert here.check_labelled(THREADED, "-o", "model.gstep")["verdict"] == "not-checked"
    assert json.loads(here.run("info", "model.gstep", "--json").stdout)["verdict"] == "not-checked"
    module = (
        THREADED
        + """
    class Net(nn.Module):
        forward = staticmethod(make()[0])
    net = Net()
    [net(torch.randn(3)) for _ in range(6)]
    """
    )
    here.run_labelled(module, "--module", "Net", status=4)


def test_a_refusal_never_saves_a_replayable_capture(here):
    calls = []
    with pytest.raises(graphstep.CaptureError) as refusal:
        graphstep.prepare(lambda x: (x + 1, calls.append(0), len(calls)), (torch.ones(2),))
    saved = json.loads(here.run("info", refusal.value.capture, "--json").stdout)
    assert (saved["verdict"], saved["findings"][0]["rule"]) == ("not-replayable", "frozen-value")


@pytest.mark.parametrize("prologue", ["", TAKE_THE_KEY], ids=["as it is", "taken"])
def test_what_a_subclass_does_is_recorded(here, prologue):
    source = """
    class Scaled(torch.Tensor):
        def __new__(cls, inner):
            made = torch.Tensor._make_wrapper_subclass(cls, inner.shape)
            made.inner = inner
            return made
        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            inner = args[0].inner
            return func(inner) * inner.sum().item()  # expect: host-sync
    def make():
        return lambda x: Scaled(x + 1).sin(), (torch.randn(3),)
    """
    here.check_labelled(prologue + source)


def test_a_growing_input_is_a_dynamic_shape(here):
    source = """
        class Net(nn.Module):
            def forward(self, tokens):
                return tokens + torch.arange(tokens.shape[1], device=tokens.device)  # expect: dynamic-shape
        net = Net()
        for length in range(1, 8):
            net(torch.ones(1, length, device="cuda"))
    """
    report, _ = here.run_labelled(source, "--module", "Net", status=1)
    assert "Pad the inputs" in report["captures"][0]["findings"][0]["fix"]


def test_a_counter_is_reported_where_it_is_changed(here):
    here.check_labelled("""
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.calls, self.step = 0, torch.tensor(0.0)
            def forward(self, x):
                self.calls += 1  # expect: host-control
                self.step += 1  # expect: frozen-value
                return x * self.step if self.calls < 100 else x
        def make():
            return Net(), (torch.randn(3),)
    """)


def test_a_counter_in_a_host_tensor_is_frozen_in_a_programs_graph(here):
    source = """
        step, x = torch.tensor(0.0), torch.randn(4, device="cuda")
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            step += 1  # expect: frozen-value
            y = x * (step / 2)
        print("finished")
    """
    assert here.run_labelled(source, status=1)[1].stdout == "finished\n"


@pytest.mark.parametrize(
    "body", ["kept.append(x.repeat(10000))", "kept.append(bytes(100000) + b'.')"], ids=["ops", "Python"]
)
def test_an_endless_loop_is_stopped_with_its_line_before_memory_runs_out(here, body):
    here.write(f"""
        import resource, time
        def forward(x):
            kept = []
            while True: {body}; len(kept) % 20 or time.sleep(0.01)
        def make():
            pages = int(open("/proc/self/statm").read().split()[0])
            resource.setrlimit(resource.RLIMIT_AS, (pages * 4096 + (700 << 20),) * 2)
            return forward, (torch.ones(3),)
    """)
    done = here.run("check", "model.py:make")
    assert done.returncode in (2, 3)
    assert "memory was running out" in done.stdout + done.stderr and "model.py:8" in done.stdout + done.stderr


def test_a_model_that_raises_in_one_call_is_not_excused_by_its_inputs(here):
    here.write("""
        calls = []
        def forward(x):
            calls.append(None)
            assert len(calls) != 2
            return x + 1
        def make():
            return forward, (torch.arange(4),)
    """)
    assert raised(here.check()) == [("exception", 8)]
