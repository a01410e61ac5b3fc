"""Stages each step's lengths in one pinned buffer and uploads them without waiting.
On a GPU the host runs ahead and overwrites the buffer before an earlier upload has read it."""

# kind: host
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
staging = torch.zeros(4).pin_memory()
lengths = torch.zeros(4, device="cuda")
total = torch.zeros(4, device="cuda")
uploaded = torch.cuda.Event()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    total.add_(lengths)

for step in range(10):
    if fixed:
        uploaded.synchronize()
    staging.fill_(step)  # blame
    lengths.copy_(staging, non_blocking=True)  # blame
    uploaded.record()
    graph.replay()
print("correct:", total.tolist() == [45] * 4)
