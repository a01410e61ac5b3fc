import json

import torch
from commands import load_module

MODEL = """
    def forward(x, steps):
        for _ in range(int(steps)):
            x = x.sin() + 1
        x = x * {scale}
        return x[:, :{width}].cos()
    def inputs(run):
        return torch.ones(2, 4) * run, torch.tensor(7 if run == 3 else 5)
    def make():
        return forward, inputs(0)
"""


def diff(here, *arguments, status):
    return json.loads(here.run("diff", *arguments, "--json", status=status).stdout)


def test_runs_of_one_capture(here):
    here.write(MODEL.format(scale=2, width=3))
    here.check("-o", "a.gstep", "--inputs", "model.py:inputs")
    assert diff(here, "a.gstep", "a.gstep@retrace-2", status=0)["differences"] == []

    value, loop = diff(here, "a.gstep@2", "a.gstep@3", status=1)["differences"]
    assert (value["kind"], value["line"]) == ("value", 6)
    assert (loop["kind"], loop["line"], loop["repeats"]) == (
        "structure",
        7,
        {"body_ops": 2, "left": 5, "right": 7},
    )
    assert "ran 5 times, then 7" in here.run("diff", "a.gstep", "a.gstep@3", status=1).stdout
    assert "5 or retrace-3" in here.run("diff", "a.gstep", "a.gstep@9", status=2).stderr


def test_two_captures_align_across_an_edit(here):
    for name, padding, scale, width in [("a", "", 2, 3), ("moved", "\n\n", 2, 3), ("b", "\n", 3, 2)]:
        here.write(
            f"\n    SCALE, WIDTH = {scale}, {width}" + padding + MODEL.format(scale="SCALE", width="WIDTH")
        )
        here.check("-o", name, "--inputs", "model.py:inputs")
    assert diff(here, "a", "moved", status=0)["values"]["verdict"] == "identical"
    result = diff(here, "a", "b", status=1)
    assert [(change["kind"], change["op"]) for change in result["differences"]] == [
        ("constant", "mul"),
        ("shape", "slice"),
    ]
    assert (result["values"]["verdict"], result["values"]["op"]) == ("real", "mul")


def test_the_tolerance_figures_are_pytorchs(here):
    source = here.write("""
        def make(dtype=torch.float32):
            torch.manual_seed(0)
            model = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 10))
            def forward(x):
                with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
                    return model(x).float()
            return forward, (torch.randn(8, 64),)
        def in_bfloat16():
            return make(torch.bfloat16)
    """)
    here.check("-o", "a")
    here.check("-o", "b", target="model.py:in_bfloat16")
    reference = load_module(source)
    left, right = (
        forward(*args).detach().double() for forward, args in (reference.make(), reference.in_bfloat16())
    )

    values = diff(here, "a", "b", "--rtol", "1e-3", "--atol", "1e-4", status=1)["values"]
    [output] = values["outputs"]
    assert values["verdict"] == "rounding"
    assert output["failing"] == (~right.isclose(left, rtol=1e-3, atol=1e-4)).sum() > 0
    assert output["worst_index"] == [
        int(index) for index in torch.unravel_index((left - right).abs().argmax(), left.shape)
    ]
    smallest = output["smallest_tolerance"]
    assert right.allclose(left, smallest * 1.001, smallest * 1.001) and not right.allclose(
        left, smallest * 0.999, smallest * 0.999
    )
