"""Captures on the first call of each shape and returns that call's output without a replay.
On a GPU a capture runs nothing, so the first answer is uninitialised memory."""

# kind: uninitialised
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
graphs = {}


def normalise(x):
    first = x.shape not in graphs
    if first:
        graph, static = torch.cuda.CUDAGraph(), x.clone()
        with torch.cuda.graph(graph):  # blame
            out = static.softmax(-1)  # blame
        graphs[x.shape] = graph, static, out
    graph, static, out = graphs[x.shape]
    if fixed or not first:
        static.copy_(x)
        graph.replay()
    return out.clone()  # blame


requests = torch.randn(3, 2, 8, device="cuda")
answers = torch.stack([normalise(request) for request in requests])
print("correct:", torch.allclose(answers, requests.softmax(-1)))
