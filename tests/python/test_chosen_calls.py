"""`run --function`, `--skip`, a module's two modes, and what a run with no capture suggests."""

import re
import shlex

import pytest
from commands import needs_cuda_build, raised

TASK = """
    class Base(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = nn.Linear(4, 4)
        def inherited(self, x, /, scale=2, *more, shift, **rest):
            return self.net(x) * scale + shift * x.sum().item()
    class Task(Base):
        def forward(self, x):
            return self.net(x / x.max().item() if self.training else x)
        @staticmethod
        def static(x):
            return x.tolist()
    def main():
        task = Task().cuda()
        optimizer = torch.optim.SGD(task.parameters(), 0.01, momentum=0.9)
        def step(x, late):
            "Its help."
            optimizer.zero_grad()
            loss = task.net(x).square().mean()
            loss.backward()
            optimizer.step()
            return loss.item() if late else loss.detach()
        assert (step.__doc__, step.__name__) == ("Its help.", "step")
        torch.manual_seed(0)
        for n in range(16):
            x = torch.randn(2, 4, device="cuda")
            task.train(n % 2 == 0)(x)
            step(x, n >= 8)
            task.static(x)
        print(task.inherited(x, shift=1).sum().item())
    torch.manual_seed(0)
    main()
"""


def results_of(report):
    return sorted(
        (one["mode"] or "", one["verdict"], [rule for rule, _ in raised(one)]) for one in report["captures"]
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        pytest.param("--function step", [("", "replayable", [])], marks=pytest.mark.each_build),
        ("--function train.py:main.step --skip 8", [("", "not-replayable", ["host-sync"])]),
        ("--function Task.inherited", [("eval", "not-replayable", ["host-sync"])]),
        ("--function Task.static", [("", "not-replayable", ["host-sync"])]),
        ("--module Task", [("eval", "replayable", []), ("train", "not-replayable", ["host-sync"])]),
    ],
)
def test_the_chosen_calls_are_checked_and_the_program_computes_the_same(here, options, expected):
    _, plain = here.run_program(TASK, status=0)
    report, done = here.run_program(TASK, *options.split())
    assert results_of(report) == expected, done.stderr
    assert done.stdout == plain.stdout != ""


@pytest.mark.parametrize(
    ("options", "problem"),
    [("--function stepp", "nearest names are main.step"), ("--function step --skip 16", "all 16 calls")],
)
def test_a_function_without_calls_is_bad_input(here, options, problem):
    report, done = here.run_program(TASK, *options.split(), status=2)
    assert report["findings"][0]["rule"] == "no-such-function"
    assert problem in done.stderr


@needs_cuda_build
def test_a_function_is_compiled_as_usual_once_it_is_checked(here):
    source = """
        def inner(x):
            return x.sin()
        outer = torch.compile(lambda x: inner(x) + 1, fullgraph=True, mode="reduce-overhead")
        for _ in range(9):
            outer(torch.randn(4, device="cuda")).sum()
    """
    report, _ = here.run_program(source, "--function", "inner", status=0)
    assert sorted(one["made_by"] for one in report["captures"]) == ["compile", "function"]


def test_a_run_without_a_capture_lists_commands_that_work(here):
    _, done = here.run_program(TASK, status=0)
    commands = [shlex.split(text) for text in re.findall(r"16 calls: graphstep (.*)", done.stderr)]
    assert sorted(words[1:3] for words in commands) == [["--function", "main.step"], ["--module", "Task"]]
    assert "Replayable: main.step" in here.run(*commands[0], status=0).stderr


@pytest.mark.parametrize("name", ["Net", "built", "build"])
def test_a_model_is_checked_on_shapes(here, name):
    here.write("""
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.table = nn.Embedding(5, 4)
            def forward(self, x, ids):
                assert not self.training
                return x + self.table(ids)
        built = Net()
        def build():
            return Net()
    """)
    assert "give its inputs with --shape" in here.run("check", f"model.py:{name}", status=2).stderr
    result = here.check("--shape", "2x3x4", "--shape", "ids=2,3:long", target=f"model.py:{name}")
    assert (result["verdict"], raised(result)) == ("replayable", [])
