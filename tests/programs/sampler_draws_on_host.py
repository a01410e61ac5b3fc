"""Samples a token by comparing cumulative probabilities with a number from Python's generator.
On a GPU that number is part of the graph, so every replay picks the same quantile."""

# kind: random
import random
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
logits = torch.zeros(1000, device="cuda")


def sample():
    quantile = torch.rand((), device="cuda") if fixed else random.random()  # blame
    return (logits.softmax(-1).cumsum(-1) < quantile).sum()  # blame


for _ in range(3):
    sample()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    token = sample()
tokens = set()
for _ in range(8):
    graph.replay()
    tokens.add(token.item())
print("correct:", len(tokens) > 1)
