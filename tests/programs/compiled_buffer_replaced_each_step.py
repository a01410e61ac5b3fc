"""Gives a compiled module a new buffer before each call, and keeps the old ones.
On a GPU a buffer is used in place, so each call records another graph."""

# kind: compile
# a warning will do
import sys

import torch
from torch import nn

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("scale", torch.ones(16, device="cuda"))

    def forward(self, x):
        return x * self.scale


model = Scaled()
compiled = torch.compile(model, mode="reduce-overhead")
x, correct = torch.randn(16, device="cuda"), True
for scale in [torch.rand(16, device="cuda") for _ in range(10)]:
    if fixed:
        model.scale.copy_(scale)
    else:
        model.scale = scale
    correct &= torch.allclose(compiled(x), x * scale)  # blame
print("correct:", correct)
