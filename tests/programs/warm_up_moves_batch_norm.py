"""Graphs a trained block with a dummy batch of zeros as the sample.
On a GPU the hidden warm-up calls fold that batch into the running statistics three times."""

# kind: state
# a warning will do
import copy
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
block = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.BatchNorm1d(8)).cuda()
eager = copy.deepcopy(block)
block = torch.cuda.make_graphed_callables(block, (torch.zeros(4, 8, device="cuda"),))  # blame
if fixed:
    for mine, saved in zip(block.buffers(), eager.buffers(), strict=True):
        mine.copy_(saved)

batch = torch.randn(4, 8, device="cuda")
block(batch).sum().backward()
eager(batch).sum().backward()
print("correct:", torch.allclose(block[1].running_var, eager[1].running_var))
