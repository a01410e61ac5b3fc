"""Captures a decode step with the loop's position as a Python argument, and replays it for later ones.
On a GPU each replay writes the same row."""

# kind: host
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


def write(cache, x, position):
    cache[position] = x  # blame


def generate(steps):
    cache, x = torch.zeros(steps, 2, device="cuda"), torch.zeros(2, device="cuda")
    index, graph = torch.zeros(1, dtype=torch.long, device="cuda"), None
    for position in range(steps):  # blame
        x.fill_(position + 1)
        index.fill_(position)
        if graph is None:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                write(cache, x, index if fixed else position)  # blame
        graph.replay()  # blame
    return cache


print("correct:", generate(3)[:, 0].tolist() == [1, 2, 3])
