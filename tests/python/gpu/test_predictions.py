"""What a real capture shows overrules the op table, but not what a graph leaves out."""

import textwrap

import commands
import pytest
from commands import raised
from on_device import ask_pytorch

# With this kernel the op can be captured, although the table says otherwise.
PRELUDE = (
    commands.PRELUDE
    + """
library = torch.library.Library("aten", "IMPL")
library.impl("isin.Tensor_Tensor", lambda x, among: (x[..., None] == among).any(-1), "CUDA")
"""
)
TABLE_OBJECTS = "torch.isin(x, torch.arange(50.0, device=x.device))"

PROGRAM = (
    PRELUDE
    + """
source, result = torch.arange(4.0).pin_memory(), torch.zeros(4).pin_memory()
batch, x, graph = torch.ones(4), torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
{}
graph.replay()
torch.cuda.synchronize()
"""
)


def run_capturing(here, device, body, status, afterwards=""):
    source = PROGRAM.format(textwrap.indent(textwrap.dedent(body), "    ")) + afterwards
    return here.run_labelled(source, "--no-emulation", python=device.python, status=status)[0]


def notes_of(findings):
    return [
        finding["message"]
        for finding in findings
        if (finding["rule"], finding["severity"]) == ("host-sync", "note")
    ]


def test_run_passes_pinned_copies(here, device):
    body = """
        x.copy_(source, non_blocking=True)
        result.copy_(x + source.to("cuda", non_blocking=True), non_blocking=True)
    """
    report = run_capturing(here, device, body, 0, "assert result.tolist() == [0, 2, 4, 6]")
    assert report["captures"][0]["findings"] == []


@pytest.mark.parametrize(
    "body",
    [
        "source.copy_(batch)\nx.copy_(source, non_blocking=True)  # expect: host-tensor",
        "source.normal_()\ny = source.to('cuda', non_blocking=True)  # expect: host-tensor",
        "result.copy_(x * 2, non_blocking=True)  # expect: host-sync\ny = x * result.sum()",
        "y = x * torch.rand(())  # expect: host-tensor",
    ],
    ids=["staged", "drawn", "read back", "a random number"],
)
def test_a_capture_that_succeeds_does_not_excuse_work_on_the_host(here, device, body):
    run_capturing(here, device, body, 1)


def test_run_overrules_the_table(here, device):
    [capture] = run_capturing(here, device, f"y = {TABLE_OBJECTS}", 0)["captures"]
    assert capture["verdict"] == "replayable" and "isin" in notes_of(capture["findings"])[0]


def test_run_blames_the_call_at_which_the_capture_really_fails(here, device):
    run_capturing(here, device, f"y = {TABLE_OBJECTS}\ny.sum().item()  # expect: host-sync", 3)


@pytest.mark.parametrize(
    ("more", "options"),
    [
        ("", ("--retraces", 0)),
        (" * next(scales)  # expect: frozen-value", ()),
        ("\n        y.sum().item()  # expect: host-sync", ()),
    ],
    ids=["no retraces", "wrong numbers", "a later failure"],
)
def test_check_overrules_the_table_whatever_else_is_wrong(here, more, options):
    source = f"""
def make():
    scales = iter(range(1, 100))
    def step(x):
        y = {TABLE_OBJECTS}
        y = (y + x){more}
        return y
    return step, (torch.randn(4),)
"""
    result = here.check_labelled(source, "--no-timing", *options, prelude=PRELUDE)
    assert notes_of(result["findings"]) and (result["verdict"] == "replayable") == (raised(result) == [])


def test_prepare_overrules_the_table(here):
    here.write(f"model = lambda x: {TABLE_OBJECTS}", prelude=PRELUDE)
    script = "import graphstep; answer = graphstep.prepare(model, (torch.randn(2),))(torch.tensor([3, 0.5]))"
    assert ask_pytorch(here, script).tolist() == [True, False]
