"""Captures an optimizer's step, and lets a scheduler lower the learning rate between replays.
On a GPU the first rate is part of the graph."""

# kind: host
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
weight = torch.nn.Parameter(torch.zeros(4, device="cuda"))
rate = torch.tensor(0.1, device="cuda") if fixed else 0.1
optimizer = torch.optim.Adam([weight], lr=rate, capturable=True)  # blame
scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
weight.grad = torch.ones_like(weight)
optimizer.step()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    optimizer.step()  # blame

for _ in range(2):
    scheduler.step()  # blame
    graph.replay()  # blame
print("correct:", torch.allclose(weight, torch.full_like(weight, -0.175), atol=1e-4))
