"""Pads the last, smaller batch by leaving the earlier rows in place, and takes a mean over all rows.
On a GPU the loss includes the batch before."""

# kind: uninitialised
# a warning will do
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
x, rows = torch.zeros(8, 4, device="cuda"), torch.ones((), device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = x.square().sum() / rows  # blame

correct = True
for batch in torch.randn(11, 4, device="cuda").split(8):
    x[: len(batch)] = batch  # blame
    if fixed:
        x[len(batch) :].zero_()
    rows.fill_(len(batch))
    graph.replay()  # blame
    correct &= torch.allclose(loss, batch.square().sum() / len(batch))
print("correct:", correct)
