"""Captures saved by released versions. The files in tests/formats must never be made again."""

import gzip
import json

import pytest
import torch
from commands import ROOT, assert_same_bits, raised


def test_format_1_opens_whole(here):
    (here / "model.gstep").write_bytes(gzip.decompress((ROOT / "tests/formats/1.gstep.gz").read_bytes()))
    info = json.loads(here.run("info", "model.gstep", "--json", status=0).stdout)
    assert (info["ops"], info["verdict"]) == (7, "not-replayable")
    assert "No difference" in here.run("diff", "model.gstep", "model.gstep@retrace-1", status=0).stdout

    x = torch.tensor([[2.0, -1.0]])
    outputs = here.replay(inputs=[x])
    y = x @ torch.arange(6.0).view(2, 3)
    assert_same_bits(outputs["output.0"], y + 1)
    assert_same_bits(outputs["output.1"], torch.rand(2, generator=torch.Generator().manual_seed(0)))
    assert_same_bits(outputs["state.total"], y[0])


def test_format_3_opens_whole(here):
    """Rank 1's step, in which rank 0 added [1, 2] to its output."""
    (here / "model.gstep").write_bytes(gzip.decompress((ROOT / "tests/formats/3.gstep.gz").read_bytes()))
    info = json.loads(here.run("info", "model.gstep", "--json", status=0).stdout)
    assert (info["format_version"], info["verdict"]) == (3, "replayable")
    assert_same_bits(here.replay()["output.0"], torch.tensor([3.0, 6.0]))


def unpack(here, stored, name):
    (here / name).write_bytes(gzip.decompress((ROOT / "tests/formats" / stored).read_bytes()))


def test_format_4_opens_whole(here):
    """A graph of `x @ weight + 1` on the virtual GPU, replayed twice, and the log that holds its tensors."""
    unpack(here, "4.gstep.gz", "model.gstep")
    unpack(here, "4.gslog.gz", "process-1.gslog")
    info = json.loads(here.run("info", "model.gstep", "--json", status=0).stdout)
    assert (info["format_version"], info["ops"], info["verdict"]) == (4, 2, "not-replayable")
    assert_same_bits(
        here.replay()["output.0"], torch.tensor([[2.0, -1.0]]) @ torch.arange(6.0).view(2, 3) + 1
    )

    log = json.loads(here.run("info", "process-1.gslog", "--json", status=0).stdout)
    assert [(graph["ops"], graph["replays"]) for graph in log["graphs"]] == [(2, 2)]
    assert raised(log) == raised(info) == [("dead-input", 8)]


@pytest.mark.parametrize("earlier", [1, 2, 3])
def test_a_copy_of_an_earlier_format_says_the_same_in_format_4(here, earlier):
    unpack(here, f"{earlier}.gstep.gz", "old.gstep")
    before = (here / "old.gstep").read_bytes()
    here.run("copy", "old.gstep", "model.gstep", status=0)
    old, new = (json.loads(here.run("info", name, "--json").stdout) for name in ("old.gstep", "model.gstep"))
    assert (old.pop("format_version"), new.pop("format_version")) == (earlier, 4)
    assert old == new and (here / "old.gstep").read_bytes() == before
    torch.testing.assert_close(here.replay(), here.replay(capture="old.gstep"), rtol=0, atol=0)
