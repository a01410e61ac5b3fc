"""Warms a training step up on the default stream and keeps the losses, with their autograd graphs, for a log.
On a GPU the weights' gradient nodes stay tied to the default stream, and the captured backward pass fails."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
model = torch.nn.Linear(16, 1, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
x, y = torch.randn(8, 16, device="cuda"), torch.randn(8, 1, device="cuda")


def step():
    optimizer.zero_grad()
    loss = (model(x) - y).square().mean()  # blame
    loss.backward()  # blame
    optimizer.step()
    return loss.detach() if fixed else loss  # blame


history = [step() for _ in range(3)]  # blame
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = step()
graph.replay()
print("correct:", loss.item() < history[0].item())
