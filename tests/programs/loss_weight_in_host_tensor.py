"""Keeps a loss weight in a 0-dim host tensor, and updates that in place.
On a GPU its value at the capture is part of the graph."""

# kind: host
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
beta = torch.tensor(0.0, device="cuda" if fixed else "cpu")  # blame
x, graph = torch.randn(8, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = x.square().sum() * beta  # blame

for step in range(3):
    beta.fill_(step / 2)  # blame
    graph.replay()  # blame
print("correct:", torch.allclose(loss, x.square().sum()))
