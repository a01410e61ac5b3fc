"""Clears a per-layer cache between requests by making new tensors.
On a GPU the decode graph keeps using the old, freed ones."""

# kind: lifetime
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


class Cache:
    def __init__(self):
        self.layers = [torch.zeros(16, device="cuda") for _ in range(2)]

    def clear(self):
        if fixed:
            torch._foreach_zero_(self.layers)
        else:
            self.layers = [torch.zeros_like(layer) for layer in self.layers]  # blame


cache = Cache()
token = torch.ones(16, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    out = cache.layers[1].add_(cache.layers[0].add_(token)).clone()  # blame
for _ in range(2):
    graph.replay()  # blame
    answer = out.clone()
    cache.clear()  # blame
print("correct:", torch.equal(answer, token))
