"""Captures a training step for each of two lengths, with zero_grad() before each capture.
On a GPU the first graph fills gradients that the optimizer no longer has."""

# kind: lifetime
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
model = torch.nn.Linear(4, 1, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
inputs = {rows: torch.randn(rows, 4, device="cuda") for rows in (8, 2)}
for weight in model.parameters() if fixed else ():
    weight.grad = torch.zeros_like(weight)
graphs = {}
for rows, x in inputs.items():
    optimizer.zero_grad(set_to_none=not fixed)  # blame
    graphs[rows] = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graphs[rows]):
        model(x).sum().backward()  # blame

expected = model.weight.detach().clone()
for rows in (2, 8, 2, 8):
    graphs[rows].replay()  # blame
    optimizer.step()
    optimizer.zero_grad(set_to_none=False)
    expected -= 0.1 * inputs[rows].sum(0)
print("correct:", torch.allclose(model.weight, expected, atol=1e-5))
