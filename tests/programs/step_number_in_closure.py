"""A hand-written optimizer counts its steps in a closure, and corrects its bias with that number.
On a GPU each replay is step 1."""

# kind: host
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


def make_average(x):
    mean, count = torch.zeros_like(x), torch.zeros((), device="cuda") if fixed else 0

    def update():
        nonlocal count
        count += 1  # blame
        mean.lerp_(x, 0.1)
        return mean / (1 - 0.9**count)  # blame

    return update


x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
update = make_average(x)
with torch.cuda.graph(graph):
    corrected = update()
for _ in range(3):
    graph.replay()
print("correct:", torch.allclose(corrected, x))
