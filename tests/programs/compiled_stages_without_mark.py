"""Passes the output of one compiled function to another.
On a GPU the second call begins a new step, which takes back its own input."""

# kind: compile
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


@torch.compile(mode="reduce-overhead")
def encode(x):
    return x.sin()


@torch.compile(mode="reduce-overhead")
def decode(x):
    return x.cos() + 1


x = torch.randn(32, device="cuda")
for _ in range(4):
    if fixed:
        torch.compiler.cudagraph_mark_step_begin()
    hidden = encode(x)  # blame
    y = decode(hidden)
print("correct:", torch.allclose(y, x.sin().cos() + 1))
