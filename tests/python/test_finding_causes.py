"""Searches, references, histories, what-ifs and exported ops."""

import runpy

import numpy as np
import pytest
import torch
from commands import ROOT, assert_same_bits
from engine_client import Refusal

LAYERS = """
    def make():
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(4, 8), {activation}, nn.Dropout(), nn.Linear(8, 8), {last})
        {change}
        return model, (torch.randn(3, 4),)
"""


def layers(activation="nn.LeakyReLU(0.1)", last="nn.Tanh()", change=""):
    return LAYERS.format(activation=activation, last=last, change=change)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"change": "model[3].weight.data[2] += 0.1"}, ["(addmm in 3)", "mat2 (3.weight)", "in 8 elements"]),
        (
            {"activation": "nn.LeakyReLU(0.2)"},
            ["(leaky_relu in 1)", "negative_slope=0.2, and the reference 0.1"],
        ),
        (
            {"activation": "nn.GELU()"},
            ["(gelu in 1), which the reference does not run; it runs its op 2 (leaky_relu"],
        ),
        ({"last": "nn.Sigmoid()"}, ["(sigmoid in 4), which the reference does not run", "output.0 differs"]),
        ({"last": "nn.Identity()"}, ["output.0 differs", "the ops change"]),
        ({"activation": "nn.Identity()"}, ["(mul in 2)", "although op 1 (addmm in 0) matched"]),
    ],
)
def test_the_first_mismatch_names_its_cause(debug, engine, fault, words):
    good = debug(layers())
    debug(layers(**fault))
    engine.scenario = {"reference": "file", "reference_file": good.file}
    message = engine.ask("first_mismatch")["message"]
    assert all(word in message for word in words), message


def test_ops_with_no_counterpart_are_never_counted_as_matching(debug, engine):
    good = debug(layers())
    other = debug(layers(last="nn.Tanh(), nn.Hardtanh(-2, 2)"))
    engine.scenario = {"reference": "file", "reference_file": good.file}
    stop = engine.ask("first_mismatch")
    assert (stop["cursor"]["node"], stop["untested"]) == (0, 1)
    assert engine.ask("continue", search={"breakpoints": ["error > 0"]})["untested"] == 0
    with pytest.raises(Refusal, match="no reference is chosen"):
        engine.ask("statistics", query=other.output(side="difference"), scenario={})


def test_the_models_own_calls_show_the_replay_that_goes_wrong(debug, engine):
    program = debug(
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.calls, self.total = 0, torch.zeros(4)
            def forward(self, x):
                self.calls += 1
                self.total += F.dropout(x) + torch.tensor([1.0, 2, 3, 4])
                return self.total * (1 if self.calls < 3 else 2)
        def make():
            torch.manual_seed(0)
            return Net(), (torch.ones(4),)
        def inputs(n):
            return (torch.full((4,), n + 1.0),)
        """,
        retraces=3,
    )
    engine.scenario = {"inputs": {"in_turn": True}, "replays": 4, "reference": "model"}
    stop = engine.ask("first_mismatch")
    assert stop["cursor"]["replay"] == 2 and "other=1, and the reference 2" in stop["message"]

    module = program.model()
    model, _ = module.make()
    for replay in range(4):
        expected = model(*module.inputs(replay))
        assert_same_bits(program.value(program.output(replay=replay, side="reference")), expected)
        assert_same_bits(program.value(program.output(replay=replay)), model.total)
        assert_same_bits(
            program.value(program.output(replay=replay, side="difference")), (model.total - expected).double()
        )
    with pytest.raises(Refusal, match="inputs of 4 calls only"):
        engine.ask("try_scenario", scenario=engine.scenario | {"replays": 5})


def test_conditions_stop_in_either_direction_and_in_later_replays(debug, engine):
    debug("""
        def make():
            state = torch.ones(2)
            return (lambda x: (state.mul_(1e12).sqrt() * x).log()), (torch.tensor([1.0, 0.0]),)
    """)
    engine.scenario = {"replays": 5}

    def stop(text, replay=0, node=0, **more):
        found = engine.ask(
            "continue", search={"breakpoints": [text], "from": {"replay": replay, "node": node}, **more}
        )
        return found["cursor"]["replay"], found["cursor"]["node"] - 1

    assert stop("inf") == (0, 3)
    assert stop("type mul_ if abs > 1e30") == (2, 0)
    assert stop("sqrt if min > 1e10 and max < 1e13 or nan", replay=4, backwards=True) == (1, 1)
    assert stop("nan", until={"replay": 1, "node": 2}) == (1, 1)
    assert stop("mean < -1") == (0, -1)
    first = engine.ask("first_nan")
    assert first["cursor"] == {"replay": 3, "node": 3}
    assert "1 NaN at [1]" in first["message"] and "self holds 2 infinities" in first["message"]


def test_an_elements_history_follows_views_and_tells_misses_from_writes(debug, engine):
    program = debug("""
        def forward(x):
            y = torch.empty(4, 6)
            y.copy_(x)
            y[:, ::2].mul_(2)
            y[:, 1::2].mul_(3)
            y.t()[3].add_(1)
            y[0].add_(y[2])
            y.view(-1).clamp_(max=1000)
            y.index_fill_(0, torch.tensor([1]), 0)
            y.view(torch.int16)[2, 7:8].zero_()
            return y
        def make():
            return forward, (torch.arange(24.0).view(4, 6),)
    """)
    history = engine.ask("history", query=program.output(), index=[2, 3])
    assert [
        (
            program.ops[write["op"]]["name"],
            write["index"],
            write["before"],
            write["after"],
            write["passed_over"],
        )
        for write in history["writes"]
    ] == [
        ("copy_", [2, 3], "", "15", False),
        ("mul_", [2, 1], "15", "45", False),
        ("add_", [2], "45", "46", False),
        ("clamp_", [15], "46", "46", False),
        ("index_fill_", [2, 3], "46", "46", True),
        ("zero_", [0], "46", "0", False),
    ]
    engine.scenario = {"edits": [{"target": program.result("mul_", 1, slice="2"), "value": "7"}]}
    writes = engine.ask("history", query=program.output(), index=[2, 3])["writes"]
    assert [(write["is_edit"], write["after"]) for write in writes[1:4]] == [
        (False, "45"),
        (True, "7"),
        (False, "8"),
    ]


def test_a_what_if_equals_a_hook_and_is_undone(debug, engine, here):
    program = debug(layers())
    np.save(here / "row.npy", np.arange(8, dtype="f"))
    plain = program.value(program.output())
    for text, key, value, values in [
        ("1:, ::-2", np.s_[1:, 1::2], "[1, 2.5, -3, 4]", torch.tensor([4, -3, 2.5, 1])),
        ("0, 0", np.s_[0, 0], "nan", torch.nan),
        ("", ..., str(here / "row.npy"), torch.arange(8.0)),
    ]:
        model, args = program.model().make()
        model[0].register_forward_hook(
            lambda _, __, out, key=key, values=values: out.data.__setitem__(key, values)
        )
        edit = {"target": program.result("addmm", slice=text), "value": value}
        engine.scenario = {"edits": [edit], "reference": "unedited"}
        assert_same_bits(program.value(program.output()), model(*args))
        assert "A what-if is made here" in engine.ask("first_mismatch")["message"]
        engine.scenario["edits"].append({"target": program.result("leaky_relu"), "value": "reference"})
        assert_same_bits(program.value(program.output()), plain)
    engine.scenario = {}
    assert_same_bits(program.value(program.output()), plain)


def test_values_that_do_not_fit_are_refused(debug, engine):
    program = debug("""
        def make():
            return (lambda x: (x.half(), x.to(torch.uint8), x > 0)), (torch.ones(2, 3),)
    """)
    for output, value, words in [
        (0, "1e6", "float16 cannot hold 1000000"),
        (0, "1+2j", "cannot hold a complex"),
        (0, "1, 2", "shape 2 do not fit a slice of the shape 2×3"),
        (0, "one", "'one' is not a number"),
        (0, "reference", "no reference"),
        (1, "1.5", "uint8 cannot hold 1.5"),
        (1, "[1, 2, 256]", "uint8 cannot hold 256"),
        (2, "2", "bool cannot hold 2"),
    ]:
        with pytest.raises(Refusal, match=words):
            engine.ask(
                "try_scenario", scenario={"edits": [{"target": program.output(output), "value": value}]}
            )


def run_script(engine, path, op):
    engine.ask("script", replay_position={"position": op}, staged=path)
    with torch.random.fork_rng():
        return runpy.run_path(str(path))


def test_every_exported_op_reproduces_the_replay(debug, engine, here, capsys):
    program = debug(f"""
        import runpy
        sample = runpy.run_path({str(ROOT / "sample_models/training_step.py")!r})
        def make():
            step, args = sample["make"]()
            lstm, generator = nn.LSTM(16, 4), torch.Generator()
            def forward(x, labels):
                z = torch.complex(x, x).conj() * 2j
                with torch.autocast("cpu", torch.bfloat16):
                    half = F.gelu(x[1:, 3:] @ x[1:, 3:].t(), approximate="tanh")
                masked = torch.where(x > 0, x, -torch.inf).div(3, rounding_mode="floor")
                pairs = [x.clone(), x * 2]
                torch._foreach_add_(pairs, 1.0)
                noise = torch.rand(3, generator=generator) + x.as_strided((3,), (2,), 40)
                number = x[labels, 2].max().item()
                return step(x, labels), lstm(x)[0], z.abs(), half, masked, pairs, noise, number
            return forward, args
    """)
    for op in program.ops:
        assert run_script(engine, here / "op.py", op["id"])["main"]() == 0, capsys.readouterr().out
    assert capsys.readouterr().out.count("the same as in the replay") > len(program.ops) * 0.9

    script = run_script(engine, here / "op.py", program.op("addmm")["id"])
    script["memory"](next(iter(script["DATA"]))).fill_(1)
    assert script["main"]() == 1 and "differs from the replay" in capsys.readouterr().out


def test_an_op_that_throws_stops_every_search_and_is_exported(debug, engine, here):
    program = debug("""
        def make():
            table = nn.ModuleDict({'it\\'s "quoted"\\n': nn.Embedding(5, 2)})
            return (lambda ids: next(iter(table.values()))(ids + 1).sin()), (torch.tensor([0, 3]),)
    """)
    engine.scenario = {"edits": [{"target": program.result("add", slice="1"), "value": "9"}]}
    for kind, parameters in [("first_nan", {}), ("statistics", {"query": program.output()})]:
        with pytest.raises(Refusal, match="index out of range") as refusal:
            engine.ask(kind, **parameters)
        assert refusal.value.result == {"replay": 0, "op": 1, "cause": "raised", "finished": False}
    assert program.texts(program.result("add")) == ["1", "9"]
    assert "index out of range" in engine.ask("watch", queries=[program.output()])[0]["error"]
    with pytest.raises(IndexError):
        run_script(engine, here / "op.py", 1)["main"]()
