"""Passes a compiled function another text in each call.
On a GPU it is compiled for the first eight, and the rest run eagerly."""

# kind: compile
# a warning will do
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


@torch.compile(mode="reduce-overhead")
def shift(x, request):
    return x + (request.startswith("a") + 1)


x, correct = torch.randn(16, device="cuda"), True
for number in range(11):
    correct &= torch.allclose(shift(x, "b" if fixed else f"b{number}"), x + 1)  # blame
print("correct:", correct)
