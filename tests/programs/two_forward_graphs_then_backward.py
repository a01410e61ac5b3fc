"""Captures the two passes by hand, and replays two forward passes before both backward ones.
On a GPU both backward passes use the second microbatch's activations."""

# kind: pool
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1)).cuda()
x, weight = torch.zeros(4, 8, device="cuda"), model[0].weight
forward, backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
with torch.cuda.graph(forward):
    loss = model(x).square().sum()
with torch.cuda.graph(backward, pool=forward.pool()):
    (gradient,) = torch.autograd.grad(loss, weight)

batches, total = torch.randn(2, 4, 8, device="cuda"), torch.zeros_like(weight)
for batch in batches:
    x.copy_(batch)
    forward.replay()  # blame
    if fixed:
        backward.replay()
        total += gradient
for _ in [] if fixed else batches:
    backward.replay()  # blame
    total += gradient
(expected,) = torch.autograd.grad(model(batches).square().sum(), weight)
print("correct:", torch.allclose(total, expected, atol=1e-5))
