"""Switches to another adapter by assigning its tensor to the weight's data.
On a GPU the graph goes on reading the first adapter's memory."""

# kind: lifetime
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
torch.set_grad_enabled(False)
layer = torch.nn.Linear(8, 8, bias=False, device="cuda")
adapters = [torch.randn(8, 8, device="cuda") for _ in range(2)]
layer.weight.data = adapters[0].clone()
x, graph = torch.randn(2, 8, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = layer(x)

graph.replay()
if fixed:
    layer.weight.copy_(adapters[1])
else:
    layer.weight.data = adapters[1]  # blame
graph.replay()  # blame
print("correct:", torch.allclose(y, x @ adapters[1].T))
