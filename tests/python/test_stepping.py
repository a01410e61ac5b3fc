"""Moving through a replay in any order gives eager PyTorch's values."""

import random
from unittest import mock

import pytest
import torch
from commands import ROOT, assert_same_bits
from engine_client import Refusal
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

STATEMENTS = [
    "{new} = {a} @ self.weight",
    "{new} = torch.tanh({a}) * {b}",
    "{new} = F.dropout({a}, 0.3)",
    "{new} = {a}.t()",
    "{new} = self.norm({a})",
    "{new} = {a}[{i}].expand(24, 24) + {b}",
    "{new} = {a} + torch.rand_like({b})",
    "{new} = {a}.clone(); {new}[{i}:, ::2].mul_(0.5); {new}.t()[{i}].add_({b}[0])",
    "{new} = ({a} - {b}).relu_()",
    "{new} = {a} * 1; {new}.diagonal().zero_(); {new}.as_strided((576,), (1,))[{i}::7] += 2",
    "self.memory[{i}].add_({a}.detach()[0]); {new} = {a} + self.memory",
    "self.memory.t()[:{i}].normal_(); {new} = {b} - self.memory",
]


def random_program(rng):
    lines = []
    for number in range(1, 25):
        a, b = f"v{number - 1}", f"v{rng.randrange(number)}"
        lines.append(rng.choice(STATEMENTS).format(new=f"v{number}", a=a, b=b, i=rng.randrange(1, 23)))
    body = "\n                ".join(lines)
    return f"""
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = nn.Parameter(torch.randn(24, 24) / 5)
                self.norm = nn.BatchNorm1d(24)
                self.register_buffer("memory", torch.zeros(24, 24))
            def forward(self, x):
                v0 = x @ self.weight
                {body}
                return v24.square().mean()
        def make():
            torch.manual_seed(0)
            net = Net()
            optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
            def step(x):
                optimizer.zero_grad()
                loss = net(x)
                loss.backward()
                optimizer.step()
                return loss.detach()
            return step, (torch.randn(24, 24),)
    """


def copies(values):
    return [leaf.detach().clone() for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


class EagerValues(TorchDispatchMode):
    """The operands and the results of each op that computes something."""

    def __init__(self):
        super().__init__()
        self.ops = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        operands = copies(args)
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        if not func.is_view and "empty" not in name and func.namespace == "aten" and name != "_unsafe_view":
            self.ops.append((name, operands, copies(result)))
        return result


@pytest.mark.parametrize("seed", range(12))
def test_random_walks_under_a_tight_budget_equal_eager(debug, engine, seed):
    rng = random.Random(seed)
    program = debug(random_program(rng))
    work = [op for op in program.ops if op["kind"] == "work" and op["name"] != "_unsafe_view"]
    step, args = program.model().make()
    expected = []
    for replay in range(2):
        with EagerValues() as eager:
            step(*args)
        # Under a mode, autograd adds gradients into a new tensor where it would add in place.
        assert [name.rstrip("_") for name, *_ in eager.ops] == [op["name"].rstrip("_") for op in work]
        expected += [(replay, op, values) for op, values in zip(work, eager.ops, strict=True)]

    budget = rng.choice([20_000, 40_000, 80_000])
    engine.scenario = {"replays": 2, "budget_bytes": budget}
    at, most_held = 0, 0
    for _ in range(250):
        at = rng.choice([at - 1, at - 1, at + 1, at + rng.randint(-15, 15), rng.randrange(9999)]) % len(
            expected
        )
        replay, op, (name, operands, results) = expected[at]
        after = {"replay": replay, "position": op["id"] + 1}
        for tensor, value in zip(op["outs"], results, strict=True):
            assert_same_bits(program.value(after | {"tensor": tensor}), value)
        # What a random op is about to fill has no defined values.
        if name == op["name"] and op["generator"] < 0 and op["reads"] and name != "copy_":
            for tensor, value in zip(op["ins"], operands, strict=True):
                assert_same_bits(program.value(after | {"position": op["id"], "tensor": tensor}), value)
        effort = engine.ask("statistics", query=after | {"tensor": op["outs"][0]})["effort"]
        assert effort["checkpoint_bytes"] <= budget
        most_held = max(most_held, effort["checkpoint_bytes"])
    assert most_held > budget / 2, "the budget was what limited the checkpoints"


@pytest.mark.parametrize("name", ["resnet50", "efficientnet_b0", "llama"])
def test_every_module_output_equals_a_forward_hooks(debug, engine, name):
    program = debug(f"""
        import sys
        sys.path.insert(0, {str(ROOT / "tests/models")!r})
        import zoo
        def make():
            torch.manual_seed(0)
            return zoo.{name}()
    """)
    model, args, *kwargs = program.model().make()
    hooked = {}
    for path, module in model.named_modules():
        module.register_forward_hook(
            lambda _, __, out, path=path: hooked.setdefault(path, []).append(copies(out))
        )
    with torch.no_grad(), mock.patch("torch.cuda.is_current_stream_capturing", lambda: True):
        model(*args, **(kwargs[0] if kwargs else {}))

    engine.scenario = {"budget_bytes": 30_000_000}
    paths = [module["path"] for module in program.rows("modules")]
    for call in reversed(program.rows("calls")):
        expected = hooked[paths[call["module"]]].pop()
        for tensor, value in zip(call["outputs"], expected, strict=True):
            assert_same_bits(program.value({"position": call["end_op"], "tensor": tensor}), value)
    assert len(hooked) > 25 and not any(hooked.values())


def test_checkpoints_spare_a_step_back_the_replay_from_the_start(debug, engine):
    program = debug("""
        def forward(x):
            for _ in range(200):
                x = x.sin()
            return x
        def make():
            return forward, (torch.randn(100, 100),)
    """)

    def ops_run_stepping_back(budget):
        engine.open(program.file, budget_bytes=budget)
        efforts = [
            engine.ask("statistics", query=program.result("sin", n))["effort"] for n in range(199, -1, -1)
        ]
        return efforts[-1]["ops_run"]

    assert ops_run_stepping_back(0) == 200 * 201 / 2
    assert ops_run_stepping_back(12 * 50_000) < 200 * 201 / 2 / 5


def test_a_cancelled_run_leaves_the_replay_usable(debug, engine):
    program = debug("""
        def make():
            torch.manual_seed(0)
            state = torch.zeros(300, 300)
            return (lambda x: state.add_(x @ x)), (torch.randn(300, 300),)
    """)
    engine.scenario = {"replays": 10_000}
    engine.send({"kind": "first_nan", "id": 0x7000, "parameters": {"scenario": engine.scenario}})
    assert engine.receive()["stage"] == "Looking for NaN"
    engine.send({"kind": "cancel", "id": 0x7000})
    while (message := engine.receive())["type"] == "progress":
        pass
    assert message["error"] == "cancelled"

    call, args = program.model().make()
    assert_same_bits(program.value(program.output(replay=2)), [call(*args) for _ in range(3)][-1])
    with pytest.raises(Refusal, match="no op 61"):
        engine.ask("statistics", query={"position": 61, "tensor": 0})
    with pytest.raises(Refusal, match="no request named"):
        engine.ask("dance")
