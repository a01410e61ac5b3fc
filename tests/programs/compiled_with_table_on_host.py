"""A compiled function uploads a table that was left on the host.
On a GPU that copy is left out of the graph."""

# kind: compile
# a warning will do
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)

table = torch.randn(16, device="cuda" if fixed else "cpu")


@torch.compile(mode="reduce-overhead")
def add_table(x):
    return x.sin() + table.to(x.device)  # blame


x = torch.randn(16, device="cuda")
for _ in range(3):
    y = add_table(x)
print("correct:", torch.allclose(y, x.sin() + table.cuda()))
