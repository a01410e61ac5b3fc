"""Builds a mask in the function that captures, and returns only the graph, its input and its output.
On a GPU the mask is freed at the return, and its memory goes to the next tensor."""

# kind: lifetime
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


def capture():
    scores = torch.zeros(4, 4, device="cuda")
    mask = torch.ones(4, 4, device="cuda").tril()  # blame
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        masked = scores * mask  # blame
    return graph, scores, masked, mask if fixed else None  # blame


graph, scores, masked, kept = capture()  # blame
batch = torch.randn(4, 4, device="cuda")
scores.copy_(batch)
graph.replay()  # blame
print("correct:", torch.equal(masked, batch.tril()))
