"""Marks a new step before each of two forward passes, and then runs one backward pass.
On a GPU the second pass overwrites what the first has saved."""

# kind: compile
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)

weight = torch.randn(16, device="cuda", requires_grad=True)


@torch.compile(mode="reduce-overhead")
def embed(x):
    return (x * weight).tanh()


first, second = torch.randn(2, 16, device="cuda")
expected = torch.autograd.grad((first * weight).tanh().sum() + (second * weight).tanh().sum(), weight)[0]
for _ in range(3):
    weight.grad = None
    torch.compiler.cudagraph_mark_step_begin()
    loss = embed(first).sum()  # blame
    if not fixed:
        torch.compiler.cudagraph_mark_step_begin()
    (loss + embed(second).sum()).backward()
print("correct:", torch.allclose(weight.grad, expected, atol=1e-5))
