"""Scatters the experts' results into a buffer from empty_like, by adding.
On a GPU they are added to whatever was there."""

# kind: uninitialised
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
x, order = torch.randn(4, 8, device="cuda"), torch.tensor([2, 0, 3, 1], device="cuda")


def combine():
    out = torch.zeros_like(x) if fixed else torch.empty_like(x)  # blame
    return out.index_add_(0, order, x[order] * 2)  # blame


graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = combine()
for _ in range(2):
    graph.replay()
print("correct:", torch.allclose(y, x * 2))
