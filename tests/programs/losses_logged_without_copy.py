"""Keeps each step's detached loss for a plot.
On a GPU all of them are the same memory, and show the last step's."""

# kind: lifetime
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
model, x = torch.nn.Linear(4, 1, device="cuda"), torch.zeros(8, 4, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = model(x).square().mean()

history = {"loss": []}
for _ in range(4):
    x.normal_()
    graph.replay()
    history["loss"].append(loss.detach().clone() if fixed else loss.detach())  # blame
print("correct:", len(set(torch.stack(history["loss"]).tolist())) == 4)
