"""`graphstep.check`, `assert_replayable` and `open`."""

import re
import subprocess
import sys

import graphstep
import pytest
import torch
from commands import ROOT, assert_same_bits
from torch import nn

pytestmark = pytest.mark.each_build


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(inplace=True), nn.Linear(8, 2)).eval()


def test_the_manuals_examples_run():
    exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)), {})
    assert graphstep.open("model.gstep").verdict == "not-replayable"


def test_a_training_check_leaves_the_model_as_it_was():
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout())
    x, before = torch.randn(3, 4), {name: value.clone() for name, value in model.state_dict().items()}
    generator = torch.get_rng_state()
    assert graphstep.assert_replayable(model, x, training=True).verdict == "replayable"
    torch.testing.assert_close(dict(model.state_dict()), before, rtol=0, atol=0)
    assert model[0].weight.grad is None
    assert torch.equal(torch.get_rng_state(), generator)


def test_a_failed_assertion_has_the_line_and_a_capture():
    with pytest.raises(AssertionError, match=r"(?s)host-sync.*x / x.max\(\).item\(\)") as failure:
        graphstep.assert_replayable(lambda x: x / x.max().item(), (torch.rand(3),))
    assert graphstep.open(str(failure.value).split()[-1]).findings[0].rule == "host-sync"


def test_a_model_that_raises_fails_and_an_interruption_goes_through():
    report = graphstep.check(network(), (torch.rand(3, 5),))
    assert (report.verdict, bool(report)) == ("failed", False)

    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        graphstep.check(interrupted, (torch.rand(1),))


def test_a_comment_passes_the_assertion_but_not_prepare():
    def model(x):
        return x / x.max().item()  # graphstep: ignore[host-sync]

    report = graphstep.assert_replayable(model, (torch.rand(3),))
    assert (report.verdict, report.findings[0].accepted) == ("not-replayable", "comment")
    with pytest.raises(graphstep.CaptureError):
        graphstep.prepare(model, (torch.rand(3),))


def test_html_keeps_the_users_text_as_text():
    html = graphstep.check(lambda x: x * x.sum().item() if "<script>" else x, (torch.rand(3),))._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


def test_saving_replaces_no_other_file(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(OSError, match=r"notes\.txt"):
        graphstep.check(network(), (torch.rand(3, 4),)).save("notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_ops_give_the_tensors_that_pytorch_computes():
    model, x = network(), torch.randn(3, 4)
    graphstep.check(model, (x,)).save("good.gstep")
    with torch.no_grad():
        hidden, result = model[0](x), model(x)
        model[2].bias[1] += 1
    graphstep.check(model, (x,)).save("bad.gstep")
    with graphstep.open("good.gstep") as good, graphstep.open("bad.gstep") as bad:
        relu = next(op for op in good.ops if op.name == "relu_")
        assert relu.module == "1"
        assert_same_bits(relu.inputs()[0], hidden)
        assert_same_bits(relu.outputs()[0], hidden.relu())
        assert_same_bits(good.ops[-1].outputs()[0], result)
        assert (good.first_nan(), good.first_mismatch()) == (None, None)
        mismatch = bad.first_mismatch(good)
        assert (mismatch.module, "2.bias" in mismatch.message) == ("2", True)
        assert bad.compare(good).values["verdict"] == "real"


def test_every_dtype_comes_back():
    dtypes = (torch.bfloat16, torch.bool, torch.complex128, torch.float8_e4m3fn, torch.int8)
    x = torch.randn(2, 3)
    graphstep.check(lambda x: [x.t().to(dtype) for dtype in dtypes] + [x.sum(), x[:0] + 1], (x,)).save(
        "a.gstep"
    )
    results = [
        op.outputs()[0] for op in graphstep.open("a.gstep").ops if op.name in ("_to_copy", "sum", "add")
    ]
    for actual, expected in zip(
        results, [x.t().to(dtype) for dtype in dtypes] + [x.sum(), x[:0]], strict=True
    ):
        assert (actual.dtype, actual.shape, actual.tolist()) == (
            expected.dtype,
            expected.shape,
            expected.tolist(),
        )


def test_a_kept_replay_has_its_own_nan(here):
    source = """
        x, graph = torch.ones(3, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = (x * 2).log()  # expect: non-finite
        for value in (3, -1, 5):
            x.fill_(value)
            graph.replay()
    """
    here.run_labelled(source, status=0)
    capture = graphstep.open(here / "out/graph-1.gstep")
    assert capture.kept_replays == [2, 3]
    with pytest.warns(UserWarning, match="only the capture's inputs"):
        assert capture.first_nan() is None
    op = capture.replay(2).first_nan()
    assert (op.name, op.line, op.inputs()[0].tolist()) == ("log", 7, [-2, -2, -2])
    assert capture.replay(3).first_mismatch(capture.replay(2)).name == "mul"
    with pytest.raises(graphstep.ReplayError, match="replay 1"):
        capture.replay(1)


def test_opening_imports_nothing_that_the_file_names(here):
    here.write("""
        open("imported", "w").close()
        @torch.library.custom_op("mine::twice", mutates_args=())
        def twice(x: torch.Tensor) -> torch.Tensor:
            return x * 2
        def make():
            return twice, (torch.ones(2),)
    """)
    here.run("check", "model.py", "-o", "model.gstep", status=0)
    (here / "imported").unlink()
    with pytest.raises(graphstep.ReplayError, match="mine::twice"):
        graphstep.open("model.gstep").ops[0].outputs()
    assert not (here / "imported").exists()
    assert graphstep.open("model.gstep", imports=["model.py"]).ops[0].outputs()[0].tolist() == [2, 2]


def test_a_captures_structure_needs_no_pytorch(saved):
    code = "import graphstep, sys; print(len(graphstep.open(sys.argv[1]).ops), 'torch' in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", code, saved / "model.gstep"], text=True) == "5 False\n"
    )
