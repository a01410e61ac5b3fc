"""Accumulates the gradients of two microbatches through a compiled model.
On a GPU the first gradient lies in the graphs' memory, which the second forward pass takes back."""

# kind: compile
import sys

import torch
from torch import nn

fixed = "--fixed" in sys.argv
torch.manual_seed(0)

model = nn.Linear(8, 8, device="cuda")
compiled = torch.compile(model, mode="reduce-overhead")
batches = torch.randn(2, 4, 8, device="cuda")
expected = torch.autograd.grad(model(batches).square().sum(), model.weight)[0]
if fixed:
    for weight in model.parameters():
        weight.grad = torch.zeros_like(weight)
for _ in range(3):
    model.zero_grad(set_to_none=not fixed)
    for batch in batches:
        compiled(batch).square().sum().backward()  # blame
print("correct:", torch.allclose(model.weight.grad, expected, atol=1e-4))
