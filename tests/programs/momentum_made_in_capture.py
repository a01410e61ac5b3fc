"""Captures the very first step of SGD with momentum.
On a GPU each replay starts the momentum again."""

# kind: state
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
weight = torch.nn.Parameter(torch.zeros(4, device="cuda"))
optimizer = torch.optim.SGD([weight], lr=1.0, momentum=0.5)
weight.grad = torch.zeros_like(weight)
if fixed:
    optimizer.step()
weight.grad.fill_(1)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    optimizer.step()  # blame

for _ in range(3):
    graph.replay()
print("correct:", weight.tolist() == [-4.25] * 4)
