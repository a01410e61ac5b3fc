"""A Triton kernel inside a compiled function reads each element's right neighbour.
On a GPU the last one comes from another tensor."""

# kind: triton
import sys

import torch
import triton
import triton.language as tl

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


@triton.jit
def shift(source, target, count, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    value = tl.load(source + at + 1, at < count, other=0)  # blame
    tl.store(target + at, value)


@torch.compile(mode="reduce-overhead")
def differences(x):
    shifted = torch.empty_like(x)
    shift[(1,)](x, shifted, 31 if fixed else 32, 32)
    return shifted - x


x = torch.randn(32, device="cuda")
for _ in range(3):
    y = differences(x)
print("correct:", torch.allclose(y[:-1], x.diff()))
