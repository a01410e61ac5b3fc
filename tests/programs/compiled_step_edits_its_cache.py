"""A decode step compiled for CUDA graphs writes into a cache that it gets as an argument.
On a GPU the graphs are skipped because an input is mutated, unless its address is marked as static."""

# kind: compile
# a warning will do
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


@torch.compile(mode="reduce-overhead")  # blame
def decode(cache, token):
    cache.add_(token)  # blame
    return cache.tanh()


cache = torch.zeros(16, device="cuda")  # blame
if fixed:
    torch._dynamo.mark_static_address(cache)
for _ in range(4):
    decode(cache, torch.ones(16, device="cuda"))  # blame
print("same numbers:", cache.tolist() == [4] * 16)
