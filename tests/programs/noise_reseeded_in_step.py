"""Seeds the generator inside the captured step, to get the same noise each time.
On a GPU that is refused or ignored."""

# kind: random
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
x = torch.zeros(8, device="cuda")


def step():
    if not fixed:
        torch.cuda.manual_seed(7)  # blame
    return x + torch.randn_like(x)


graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = step()
results = []
for _ in range(2):
    if fixed:
        torch.cuda.manual_seed(7)
    graph.replay()
    results.append(y.clone())
print("correct:", torch.equal(*results))
