"""Copies new weights on a side stream, and calls the compiled model without waiting for it.
On a GPU the replay may read the old weights."""

# kind: compile
import sys

import torch
from torch import nn

fixed = "--fixed" in sys.argv
torch.manual_seed(0)

model = nn.Linear(8, 8, device="cuda").requires_grad_(False)
compiled = torch.compile(model, mode="reduce-overhead")
x, fresh, side = torch.randn(4, 8, device="cuda"), torch.randn(8, 8, device="cuda"), torch.cuda.Stream()
for _ in range(3):
    compiled(x)
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    model.weight.copy_(fresh)
if fixed:
    torch.cuda.current_stream().wait_stream(side)
y = compiled(x)  # blame
print("correct:", torch.allclose(y, x @ fresh.T + model.bias, atol=1e-5))
