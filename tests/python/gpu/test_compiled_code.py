"""torch.compile and Triton, with the kernels' own launchers."""

import json
import subprocess

import pytest
from commands import ROOT, assert_same_bits, needs_cuda_build
from on_device import ask_pytorch, info_of

pytestmark = needs_cuda_build

MODEL = """
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.last = nn.Linear(16, 32), nn.Linear(32, 4)

        def forward(self, x):
            hidden = self.first(x).relu()
            return self.last(hidden).softmax(-1)

    def make():
        torch.manual_seed(0)
        return torch.compile(Net().eval(), mode="reduce-overhead"), (torch.randn(8, 16),)
"""


def test_triton_kernels_agree_with_pytorch(here, device):
    command = [device.python, ROOT / "tests/python/triton_kernels.py"]
    done = subprocess.run(command, env=here.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_compiled_model_is_checked_replayed_and_compared_with_eager(here):
    result = here.check_labelled(MODEL, "-o", "model.gstep")
    assert result["verdict"] == "replayable" and not result["gpu"]["unrecorded"]
    assert sum("triton" in called["name"] for called in info_of(here)["operators"]) == 2
    x, expected = ask_pytorch(
        here, "model, (x,) = make()\nwith torch.no_grad(): answer = x, model(x).clone()"
    )
    assert here.replay("--run-kernels", inputs=[x])["output.0"] == pytest.approx(expected, abs=1e-6)
    here.run("replay", "model.gstep", "--run-kernels", "--against-eager", status=0)


def test_a_prepared_model_launches_the_compiled_kernels(here):
    here.write(MODEL)
    script = """
        import graphstep
        model, (x,) = make()
        with torch.no_grad():
            model(x)
            prepared, x = graphstep.prepare(model, (x,)), x + 1
            answer = prepared(x).clone(), model(x).clone()
    """
    assert_same_bits(*ask_pytorch(here, script))


def test_the_coverage_is_what_pytorch_launches(here, device):
    source = """
        @torch.compile(mode="reduce-overhead")
        def step(x, weight):
            hidden = (x @ weight).relu()
            torch._dynamo.graph_break()
            return hidden.sum(0)

        x = torch.randn(8, 8, device="cuda")
        for rows in [8] * 5 + [4] * 3:
            torch.testing.assert_close(step(x[:rows], x), (x[:rows] @ x).relu().sum(0))
    """
    report, done = here.run_labelled(source, status=0, python=device.python)
    [step] = report["coverage"]
    assert (step["name"], step["line"], step["calls"]) == ("step", 5, 8)
    assert (step["total"], step["warm_up_launches"]) == ({"launches": 24, "in_graphs": 18}, 6)
    assert step["last_call"] == {"launches": 3, "in_graphs": 3}
    reasons = [(reason["kind"], reason["line"], reason["count"]) for reason in step["reasons"]]
    assert reasons == [("graph-break", 8, 2), ("recompile", 13, 1), ("recompile", 8, 1)]
    assert "size mismatch at index 0" in step["reasons"][1]["message"]
    first, second, third, fourth = step["graphs"]
    assert [graph["parent"] for graph in step["graphs"]] == [-1, first["graph"], -1, third["graph"]]
    assert [graph["replays"] for graph in (first, second, third, fourth)] == [4, 4, 2, 2]
    assert [capture["target"] for capture in report["captures"]] == [
        graph["name"] for graph in step["graphs"]
    ]
    assert second["name"] == "the graph of step after line 8"

    summary = "In 8 calls, 18 of 24 launches (75%) ran in CUDA graphs."
    assert summary in done.stderr
    here.run("export", "out", "--view", "report", "-o", "report.html", status=0)
    assert summary in (here / "report.html").read_text()
    [logged] = json.loads(here.run("info", report["logs"][0], "--json").stdout)["coverage"]
    assert logged == step | {"graphs": [graph | {"file": ""} for graph in step["graphs"]]}
