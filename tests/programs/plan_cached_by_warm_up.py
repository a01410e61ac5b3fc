"""Attention metadata computes its offsets from the lengths once, and the warm-up and the capture share one
such object. On a GPU that computation is missing from the graph, so replays use the dummy offsets."""

# kind: state
# a warning will do
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


class Metadata:
    def __init__(self, lengths):
        self.lengths, self.ends = lengths, None


def last_tokens(hidden, metadata):
    if metadata.ends is None:  # blame
        metadata.ends = metadata.lengths.cumsum(0) - 1  # blame
    return hidden.index_select(0, metadata.ends)  # blame


hidden = torch.randn(12, 8, device="cuda")
lengths = torch.ones(3, dtype=torch.long, device="cuda")
metadata = Metadata(lengths)
last_tokens(hidden, Metadata(lengths) if fixed else metadata)  # blame
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    out = last_tokens(hidden, metadata)
lengths.copy_(torch.tensor([4, 3, 5]))  # blame
graph.replay()  # blame
print("correct:", torch.equal(out, last_tokens(hidden, Metadata(lengths))))
