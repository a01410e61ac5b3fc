"""Feeds a function compiled for CUDA graphs with batches that are each padded to another length.
On a GPU every length is warmed up or recorded afresh, so it is no faster and its memory grows."""

# kind: compile
# a warning will do
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


@torch.compile(mode="reduce-overhead")  # blame
def pool(tokens):
    return tokens.tanh().sum(0)  # blame


correct = True
for length in range(4, 32):
    tokens = torch.randn(length, 16, device="cuda")  # blame
    padded = torch.nn.functional.pad(tokens, (0, 0, 0, 32 - length)) if fixed else tokens
    correct &= torch.allclose(pool(padded), tokens.tanh().sum(0), atol=1e-4)  # blame
print("same numbers:", correct)
