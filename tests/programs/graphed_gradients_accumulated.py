"""Accumulates the gradients of two microbatches through a graphed module. On a GPU .grad is the graph's own
buffer, so the second replay overwrites the first gradient and is then added to itself."""

# kind: lifetime
import copy
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.Tanh()).cuda()
eager = copy.deepcopy(model)
model = torch.cuda.make_graphed_callables(model, (torch.randn(4, 16, device="cuda"),))  # blame
if fixed:
    for weight in model.parameters():
        weight.grad = torch.zeros_like(weight)

for microbatch in torch.randn(2, 4, 16, device="cuda"):
    model(microbatch).sum().backward()  # blame
    eager(microbatch).sum().backward()
print(
    "correct:",
    all(
        torch.allclose(a.grad, b.grad, atol=1e-5)
        for a, b in zip(model.parameters(), eager.parameters(), strict=True)
    ),
)
