"""Kernels that add in no fixed order are rounding, and do not hide a real fault."""

import pytest
from commands import raised

ATOMICS = """
import ctypes, itertools, random

@torch.library.custom_op("tests::add_in_any_order", mutates_args=())
def add_in_any_order(terms: torch.Tensor) -> torch.Tensor:
    return sum(terms[index] for index in random.SystemRandom().sample(range(len(terms)), len(terms)))

class Spread(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.repeat(8, 1, 1)

    @staticmethod
    def backward(ctx, grad):
        return add_in_any_order(grad)

class Net(nn.Module):
    # The gradient of the bias before the norm is zero but for rounding.
    def __init__(self):
        super().__init__()
        self.layer, self.norm = nn.Linear(16, 16), nn.BatchNorm1d(16)
        self.gain = nn.Parameter(torch.randn(8, 1, 16))

    def forward(self, x):
        return (Spread.apply(self.norm(self.layer(x))) * self.gain).sin().mean()

def make():
    torch.manual_seed(0)
    return Net(), (torch.randn(32, 16),)

def whole_step():
    model, args = make()
    optimizer = torch.optim.Adam(model.parameters(), 0.01, capturable=True)

    def step(x):
        optimizer.zero_grad()
        model(x).backward()
        optimizer.step()
    return step, args

def cancelling():
    return lambda x: add_in_any_order(torch.cat([x, -x])), (torch.randn(16, 32),)

def at_a_threshold():
    def step(x):
        total = add_in_any_order(x)
        return torch.cat([(total - x.sum(0)).sign()[:8], torch.ones_like(total)])
    return step, (torch.randn(16, 4096),)
"""


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("make", ["--train"]),
        ("make", ["--train", "--retraces", 0]),
        ("whole_step", ["--retraces", 6]),
        ("cancelling", []),
        ("at_a_threshold", []),
    ],
)
def test_noise_is_a_note(here, target, options):
    here.write(ATOMICS)
    result = here.check("--no-timing", *options, target=f"model.py:{target}")
    assert (result["verdict"], raised(result)) == ("replayable", []), result["findings"]
    assert "numeric-mismatch" in [finding["rule"] for finding in result["findings"]]


def test_noise_in_a_programs_graph_is_no_error(here):
    program = """
model, x = Net().cuda(), torch.randn(32, 16, device="cuda")
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    model(x).backward()
graph.replay()
"""
    here.run_labelled(ATOMICS + program, status=0)


FAULTS = {
    "a random number": ("return x + random.random(), x + 0", "hidden(noisy)[0]"),
    "in a second result": ("return x + 0, x + random.random()", "hidden(noisy)[1] * 2"),
    "beside a huge mask": ("return (x + mask).softmax(-1) + random.random(), x + 0", "hidden(noisy)[0]"),
    "beside huge operands": ("return x * 1e-7 + random.random(), x + 0", "hidden(noisy * 1e7)[0]"),
    "a counter": ("return x * next(counter), x + 0", "hidden(noisy)[0]"),
    "after a result that is all noise": ("return x + random.random(), x + 0", "hidden(noisy + nothing)[0]"),
    "a write through a pointer": ("return x + 0, x + 0", "poked(noisy + nothing) * 2"),
}


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.parametrize("retraces", [0, 3])
def test_hidden_state_behind_noise_is_still_an_error(here, name, retraces):
    body, result = FAULTS[name]
    here.write(
        ATOMICS
        + f"""
counter = itertools.count(1)

@torch.library.custom_op("tests::hidden", mutates_args=())
def hidden(x: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    {body}

def poked(x):
    ctypes.memset(x.data_ptr(), 0, x.nbytes // 2)
    return x

def faulty():
    mask = (torch.arange(32) % 2) * -1e9
    def step(x):
        noisy, nothing = add_in_any_order(x), add_in_any_order(torch.cat([x, -x]))
        return {result.replace(")[", ", mask)[")}
    return step, (torch.randn(16, 32),)
"""
    )
    found = here.check("--no-timing", "--retraces", retraces, target="model.py:faulty")
    assert [rule for rule, _ in raised(found)] == ["numeric-mismatch"], found["findings"]
