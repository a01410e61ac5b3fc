"""Captures a compiled function by hand, and then changes a setting that it reads.
On a GPU the graph keeps the kernel for the old value."""

# kind: compile
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)

settings = {"scale": torch.tensor(2.0, device="cuda") if fixed else 2.0}


@torch.compile
def scale(x):  # blame
    return x * settings["scale"]  # blame


x, graph = torch.randn(16, device="cuda"), torch.cuda.CUDAGraph()
scale(x)
with torch.cuda.graph(graph):
    y = scale(x)  # blame
graph.replay()
if fixed:
    settings["scale"].fill_(3.0)
else:
    settings["scale"] = 3.0
graph.replay()
print("correct:", torch.allclose(y, x * 3))
