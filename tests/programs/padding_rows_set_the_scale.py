"""Fills only the live rows of a padded buffer, and then takes one quantisation scale from all of it.
On a GPU the other rows hold whatever was there before, which spoils the live ones."""

# kind: uninitialised
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
values = torch.randn(2, 16, device="cuda")
live = torch.tensor([0, 1], device="cuda")
allocate = torch.zeros if fixed else torch.empty


def forward():
    mask = torch.full((8, 16), -1e30, device="cuda").exp()
    attended = allocate(8, 16, device="cuda")  # blame
    attended.index_copy_(0, live, values + mask[:2])
    return attended / attended.abs().amax()  # blame


forward()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    out = forward()
graph.replay()
print("correct:", torch.allclose(out[:2], values / values.abs().amax()))
