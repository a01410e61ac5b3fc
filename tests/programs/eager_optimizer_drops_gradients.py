"""Replays forward and backward, with an ordinary optimizer step and zero_grad() after each.
On a GPU the gradients stay None after the first step, so training silently stops."""

# kind: state
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
model = torch.nn.Linear(16, 1, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
x, y = torch.randn(8, 16, device="cuda"), torch.randn(8, 1, device="cuda")
model(x).sum().backward()
optimizer.zero_grad()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = (model(x) - y).square().mean()
    loss.backward()

losses = []
for _ in range(4):
    graph.replay()  # blame
    optimizer.step()  # blame
    optimizer.zero_grad(set_to_none=not fixed)  # blame
    losses.append(loss.item())
print("correct:", losses[3] < losses[2])
