"""Pads batches to four rows but refreshes only the live part of the static slot table.
On a GPU the tail still names the slots of an earlier batch, whose state is advanced again."""

# kind: uninitialised
# a warning will do
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
SPARE = 7
state = torch.zeros(8, device="cuda")
slots = torch.full((4,), SPARE, device="cuda")
steps = torch.ones(4, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    state.index_add_(0, slots, steps)  # blame

for batch in ([0, 1, 2, 3], [4, 5]):
    if fixed:
        slots.fill_(SPARE)
    slots[: len(batch)].copy_(torch.tensor(batch))  # blame
    graph.replay()  # blame
print("correct:", state[:6].tolist() == [1] * 6)
