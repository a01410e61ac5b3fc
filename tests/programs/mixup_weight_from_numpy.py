"""Draws mixup's weight from NumPy inside the captured step.
On a GPU every replay mixes with the same weight."""

# kind: random
import sys

import numpy
import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)

a, b = torch.zeros(8, device="cuda"), torch.ones(8, device="cuda")
weight, generator = torch.zeros((), device="cuda"), numpy.random.default_rng(0)


def mix():
    share = weight if fixed else generator.beta(2, 2)  # blame
    return a * (1 - share) + b * share  # blame


graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    mixed = mix()
seen = set()
for _ in range(3):
    weight.fill_(generator.beta(2, 2))
    graph.replay()
    seen.add(mixed[0].item())
print("correct:", len(seen) == 3)
