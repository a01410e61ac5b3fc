"""Captures an Adam step and then rolls the optimizer back to a checkpoint.
On a GPU loading puts other tensors into the state, and the graph goes on updating the old, freed ones."""

# kind: lifetime
import copy
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
weight = torch.nn.Parameter(torch.randn(16, device="cuda"))
weight.grad = torch.randn(16, device="cuda")
optimizer = torch.optim.Adam([weight], capturable=True)
optimizer.step()
checkpoint = copy.deepcopy(optimizer.state_dict())
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    optimizer.step()  # blame
for _ in range(3):
    graph.replay()

if fixed:
    for key, value in checkpoint["state"][0].items():
        optimizer.state[weight][key].copy_(value)
else:
    optimizer.load_state_dict(checkpoint)  # blame
graph.replay()  # blame
print("correct:", optimizer.state[weight]["step"].item() == 2)
