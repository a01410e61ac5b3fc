"""Captures saved by released versions. The files in tests/formats must never be made again."""

import gzip
import json

import torch
from commands import ROOT, assert_same_bits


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
