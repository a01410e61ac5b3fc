"""Picks the faster of two formulas for each new shape by timing them, and meets a new shape in the capture.
On a GPU the timer's synchronisation makes the capture fail."""

# kind: stream
import sys
import time

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
formulas = [lambda x: x * x.sigmoid(), torch.nn.functional.silu]
best = {}


def seconds(formula, x):
    start = time.perf_counter()
    formula(x)
    torch.cuda.synchronize()  # blame
    return time.perf_counter() - start


def activation(x):
    if x.shape not in best:
        best[x.shape] = min(formulas, key=lambda formula: seconds(formula, x))  # blame
    return best[x.shape](x)


x = torch.randn(4, 16, device="cuda")
activation(x if fixed else x[:1])  # blame
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    out = activation(x)
graph.replay()
print("correct:", torch.allclose(out, x * x.sigmoid(), atol=1e-6))
