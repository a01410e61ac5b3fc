"""Sums the output of a compiled function on a side stream that has not waited for it.
On a GPU the sum may run before the replay."""

# kind: compile
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


@torch.compile(mode="reduce-overhead")
def activate(x):
    return x.relu() * 2


x, side = torch.randn(64, device="cuda"), torch.cuda.Stream()
for _ in range(3):
    activate(x)
y = activate(x)
if fixed:
    side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    total = y.sum()  # blame
torch.cuda.synchronize()
print("correct:", torch.allclose(total, x.relu().sum() * 2))
