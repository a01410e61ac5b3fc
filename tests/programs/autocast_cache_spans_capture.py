"""Warms up and captures inside one autocast block, so the capture reuses the cached half-precision weights.
On a GPU those are freed when the block ends, and the graph never casts the real weights."""

# kind: lifetime
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
model = torch.nn.Linear(16, 16, device="cuda")
x = torch.randn(4, 16, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.no_grad():
    with torch.autocast("cuda", torch.bfloat16, cache_enabled=not fixed):  # blame
        model(x)  # blame
        with torch.cuda.graph(graph):
            out = model(x)  # blame
    model.weight.mul_(2)
    graph.replay()  # blame
    print("correct:", torch.allclose(out.float(), model(x), atol=0.1))
