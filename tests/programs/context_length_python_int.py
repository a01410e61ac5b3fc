"""Masks attention with a length kept in a metadata object, and raises that length between replays.
On a GPU the number is part of the graph, so later keys stay hidden."""

# kind: host
import sys
import types

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
scores = torch.randn(8, device="cuda")
positions = torch.arange(8, device="cuda")
metadata = types.SimpleNamespace(length=torch.tensor(2, device="cuda") if fixed else 2)


def attend():
    return scores.masked_fill(positions >= metadata.length, -1e9).softmax(-1)  # blame


for _ in range(2):
    attend()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    weights = attend()
for _ in range(3):
    metadata.length += 1  # blame
    graph.replay()  # blame
print("correct:", torch.allclose(weights, attend()))
