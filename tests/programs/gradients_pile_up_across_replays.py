"""Captures a training step while the warm-up's gradients still exist, and never zeroes them.
On a GPU each replay adds to all the gradients before it."""

# kind: state
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
model = torch.nn.Linear(16, 1, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
x = torch.randn(8, 16, device="cuda")
for _ in range(2):
    optimizer.zero_grad()
    model(x).mean().backward()
    optimizer.step()
if fixed:
    optimizer.zero_grad()

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):  # blame
    model(x).mean().backward()  # blame
    optimizer.step()
for _ in range(5):
    graph.replay()  # blame
print("correct:", torch.allclose(model.weight.grad[0], x.mean(0), atol=1e-5))
