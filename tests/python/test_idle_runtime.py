"""core/cuda and a real CUDA PyTorch, on the stand-in runtime of tests/fake_gpu/idle_runtime.

It computes nothing, so these tests look at structure and never at values. `./dev cuda` runs them.
"""

import json
import os
import subprocess
import sys

import pytest
from commands import GPU_ENVIRONMENT, Workspace
from debugging import Debugged
from engine_client import Engine

LIBRARY = os.environ.get("IDLE_RUNTIME")
ENVIRONMENT = GPU_ENVIRONMENT | {"LD_PRELOAD": LIBRARY}
pytestmark = pytest.mark.skipif(LIBRARY is None, reason="it needs a CUDA PyTorch; see ./dev cuda")

MODEL = """
    def forked(side):
        side.wait_stream(torch.cuda.current_stream())
        return side

    def make():
        weight = nn.Parameter(torch.ones(300))
        side, own = torch.cuda.Stream(), torch.Generator("cuda")

        def step(x):
            left = F.dropout(x.sin() * weight)
            right = x.cos() + torch.randn(x.shape, generator=own, device=x.device)
            {}
            return (left + right).clone().sum(0)
        return step, (torch.ones(4, 300),)
"""


@pytest.fixture
def here(tmp_path):
    return Workspace(tmp_path, ENVIRONMENT)


def test_pytorchs_kernels_are_captured_named_timed_and_stepped(here):
    here.write(MODEL.format("pass"))
    gpu = here.check("--train", "-o", "model.gstep")["gpu"]
    assert [(graph["graph"], graph["captured"]) for graph in gpu["graphs"]] == [
        ("model-graph", True),
        ("one-stream", True),
        ("multi-stream", True),
    ]
    assert len({graph["nodes"] for graph in gpu["graphs"]}) == 1 and gpu["unrecorded"] == []
    assert [(trace["dropped"], trace["unmatched"]) for trace in gpu["traces"]][:2] == [(0, 0)] * 2

    info = json.loads(here.run("info", "model.gstep", "--json", status=0).stdout)
    nodes = info["gpu"]["nodes"]
    assert info["backward_ops"] > 0 and all(node["time_ns"] is not None for node in nodes)
    assert nodes[0]["title"] == "vectorized_elementwise_kernel<sin_kernel_cuda>"
    assert nodes[0]["name"].startswith("void at::native::") and nodes[0]["block"] == [128, 1, 1]
    [copy] = [node for node in nodes if node["kind"] == "memcpy"]
    assert (copy["name"], copy["bytes"]) == ("on device", 4 * 300 * 4)
    assert here.replay("--until", "node:1")["output.0"].shape == (4, 300)
    assert here.replay("--streams", 0)["output.0"].shape == (300,)


@pytest.mark.parametrize(
    ("statement", "rule", "code"),
    [
        ("left.sum().item()", "host-sync", 900),
        ("left.cpu()", "host-sync", 0),
        ("left = left + torch.tensor([1.0] * 300, device=x.device)", "host-tensor", 0),
        ("torch.cuda.synchronize()", "capture-error", 900),
        ("with torch.cuda.stream(side): x.neg()", "other-stream", 900),
        (
            "with torch.cuda.stream(forked(side)): x.neg()",
            "unjoined-stream",
            904,
        ),
    ],
)
def test_a_failed_capture_is_named_and_pytorch_recovers(here, statement, rule, code):
    with Engine(sys.executable, ENVIRONMENT) as engine:
        failed = Debugged(engine, here, MODEL.format(statement), warm_ups=1)
        [trial] = json.loads(failed.rows("gpu")[0]["trials"])
        assert trial["error"] and trial["error_code"] == code
        [finding] = [
            found for found in json.loads(failed.rows("capture")[0]["findings"]) if found["rule"] == rule
        ]
        assert finding["evidence"] == "observed"
        assert (
            statement
            in failed.source.read_text().splitlines()[
                [frame for frame in finding["stack"] if not frame["library"]][-1]["line"] - 1
            ]
        )

        # Eager random ops, allocations and further captures all depend on the recovery.
        after = Debugged(engine, here, MODEL.format("pass"), warm_ups=1)
        assert [trial["error"] for trial in json.loads(after.rows("gpu")[0]["trials"])] == [""] * 3


def run_script(here, source):
    script = here.write(source, prelude="import graphstep, torch\n")
    subprocess.run([sys.executable, script], env=ENVIRONMENT, check=True)


def test_prepare_gives_the_caller_its_own_stream_back(here):
    run_script(
        here,
        """
        with torch.cuda.stream(own := torch.cuda.Stream()):
            graphstep.prepare(torch.sin, (torch.ones(4, device="cuda"),))
            assert torch.cuda.current_stream() == own
        """,
    )


def test_a_models_own_generator_works_after_a_failed_capture(here):
    run_script(
        here,
        """
        own = torch.Generator("cuda")
        try:
            step = lambda x: torch.rand(4, generator=own, device="cuda") * x.sum().item()
            graphstep.prepare(step, (torch.ones(4, device="cuda"),))
        except graphstep.CaptureError:
            torch.rand(4, generator=own, device="cuda")
        else:
            raise AssertionError("it was captured")
        """,
    )


def test_prepare_trains_a_model_whose_earlier_loss_is_alive(here):
    run_script(
        here,
        """
        model, x = torch.nn.PReLU().cuda(), torch.ones(4, device="cuda")
        loss = model(x).sum()
        loss.backward()
        graphstep.prepare(model, (x,), training=True)(x).sum().backward()
        """,
    )
