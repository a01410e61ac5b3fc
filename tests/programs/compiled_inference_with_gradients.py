"""Serves a compiled model without torch.no_grad(), and holds each answer during the next call.
On a GPU each call awaits a backward pass, so none is ever replayed."""

# kind: compile
# a warning will do
import sys

import torch
from torch import nn

fixed = "--fixed" in sys.argv
torch.manual_seed(0)

model = nn.Linear(8, 8, device="cuda")
compiled = torch.compile(model, mode="reduce-overhead")
x = torch.randn(4, 8, device="cuda")
with torch.set_grad_enabled(not fixed):
    for _ in range(8):
        answer = compiled(x)  # blame
print("correct:", torch.allclose(answer, model(x), atol=1e-5))
