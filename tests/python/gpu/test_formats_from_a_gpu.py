"""Format version 2, which must keep opening and replaying. Its file is from a stand-in for a GPU."""

import gzip

import torch
from commands import ROOT, assert_same_bits
from on_device import graphs_of, info_of


def test_format_2_opens_whole(here):
    (here / "model.gstep").write_bytes(gzip.decompress((ROOT / "tests/formats/2.gstep.gz").read_bytes()))
    info = info_of(here)
    assert (info["format_version"], info["ops"], info["verdict"]) == (2, 7, "replayable")
    assert [node["title"] for node in info["gpu"]["nodes"]] == ["mul", "sum", "add", "add", "neg"]
    assert all(node["time_ns"] > 0 for node in info["gpu"]["nodes"]) and len(graphs_of(info)) == 3

    weights = torch.arange(6.0).view(2, 3)
    example = torch.tensor([[1.0, 2.0]]) @ weights
    assert_same_bits(here.replay()["output.0"], example + 1)

    x = torch.tensor([[2.0, -1.0]])
    y = x @ weights
    outputs = here.replay("--replays", 2, inputs=[x])
    assert_same_bits(outputs["output.0"], y + 1)
    # The saved total holds the example once, from the capture's one warm-up.
    assert_same_bits(outputs["state.total"], (example + 2 * y)[0])
