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
