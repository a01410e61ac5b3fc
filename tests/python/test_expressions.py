"""The user's variables, and expressions over them: in the console, in breakpoints and in what-ifs."""

import pytest
import torch
from commands import assert_same_bits
from engine_client import Refusal

MODEL = """
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(4, 4)
            self.weight = nn.Parameter(torch.randn(4))

        def forward(self, x):
            hidden = self.fc(x)
            gate, rest = hidden.chunk(2, 1)
            hidden = hidden.relu() * self.weight
            x = x + hidden
            return x * gate.sum()

    def make():
        torch.manual_seed(0)
        return nn.Sequential(Block(), Block()).eval(), (torch.randn(3, 4),)
"""


@pytest.fixture
def debugged(debug):
    return debug(MODEL)


def evaluate(debugged, expression, name, nth=0):
    [answer] = debugged.engine.ask("evaluate", expressions=[expression], op=debugged.op(name, nth)["id"])
    return answer


def number(debugged, expression, name, nth=0):
    answer = evaluate(debugged, expression, name, nth)
    assert not answer["has_failed"], answer["text"]
    return answer["statistics"]["mean"]


def test_a_name_stands_for_what_it_held_in_that_call_at_that_op(debugged):
    model, (x,) = debugged.model().make()
    for call, block in enumerate(model):
        hidden = block.fc(x)
        expected = {
            ("hidden", "relu"): hidden,
            ("rest", "relu"): hidden[:, 2:],
            ("result", "relu"): hidden.relu(),
            ("input - hidden", "relu"): hidden * 0,
            ("x", "relu"): x,
            ("hidden", "add"): hidden.relu() * block.weight,
            ("x", "add"): x + hidden.relu() * block.weight,
            ("self.weight", "addmm"): block.weight,
            ("self.fc.weight @ x.T", "add"): block.fc.weight @ (x + hidden.relu() * block.weight).T,
            ("torch.stack([row.max() for row in F.gelu(gate)])", "add"): torch.nn.functional.gelu(
                hidden[:, :2]
            ).amax(1),
        }
        for (expression, op), values in expected.items():
            assert number(debugged, expression, op, call) == pytest.approx(values.mean().item(), abs=1e-6), (
                expression
            )
        x = block(x)
    assert "gate is no tensor at op" in evaluate(debugged, "gate", "addmm", 1)["text"]


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("hidden.shape", "torch.Size([3, 4])"),
        ("len(args[0]), hidden.to(float).dtype", "(3, torch.float64)"),
        ("hiden", "hiden is no tensor at op 3; there are gate, hidden, input, rest, result, x"),
        ("hidden +", "this is no Python expression"),
        ("y = 1", "this is no Python expression"),
        ("hidden[7]", "IndexError"),
        ("exit()", ""),
    ],
)
def test_values_and_errors_are_pythons(debugged, expression, text):
    assert evaluate(debugged, expression, "relu")["text"].startswith(text)
    assert number(debugged, "2 + 2", "relu") == 4


def test_an_expression_cannot_change_the_replay(debugged):
    before = debugged.value(debugged.output())
    assert number(debugged, "hidden.zero_() + self.weight.zero_()", "relu") == 0
    assert_same_bits(debugged.value(debugged.output()), before)


def test_a_name_in_a_file_is_never_run(debug, here):
    debugged = debug("""
        class Odd(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("open('ran', 'w')", torch.ones(2))
            def forward(self, x):
                return x + next(self.buffers())
        def make():
            return Odd(), (torch.ones(2),)
    """)
    assert number(debugged, "other + result", "add") == 3
    assert not list(here.folder.rglob("ran"))


def test_a_breakpoint_stops_where_its_expression_first_holds(debugged):
    model, (x,) = debugged.model().make()
    second = model[1].fc(model[0](x)).max().item()
    search = {"breakpoints": [f"if (hidden.max() - {second}).abs() < 1e-6"]}
    stop = debugged.engine.ask("continue", search=search)
    at_op = debugged.engine.ask("continue", search={"breakpoints": [f"op {debugged.op('addmm', 1)['id']}"]})
    assert (stop["cursor"], stop["untested"]) == (at_op["cursor"], 0)
    never = debugged.engine.ask("continue", search={"breakpoints": ["relu if missing.any()"]})
    assert (never["cursor"]["node"], never["untested"]) == (0, 2)
    with pytest.raises(Refusal, match="AttributeError"):
        debugged.engine.ask("continue", search={"breakpoints": ["relu if hidden.nothing()"]})
    with pytest.raises(Refusal, match="is no condition"):
        debugged.engine.ask("continue", search={"breakpoints": ["relu if maxx > 3"]})


def test_a_what_if_takes_an_expression_and_sees_earlier_what_ifs(debugged):
    model, (x,) = debugged.model().make()
    target, op = debugged.result("relu"), debugged.op("relu")["id"]
    edits = [
        {"target": target, "value": "hidden.sigmoid() + x", "op": op},
        {"target": target | {"slice": "1"}, "value": "value * 2", "op": op},
    ]
    debugged.engine.scenario = {"edits": edits}
    expected = model[0].fc(x).sigmoid() + x
    expected[1] *= 2
    assert_same_bits(debugged.value(target), expected)
    debugged.engine.scenario = {"edits": [{"target": target, "value": "hidden.shape", "op": op}]}
    with pytest.raises(Refusal, match="is no tensor and no number"):
        debugged.value(target)
