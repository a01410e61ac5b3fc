"""Graphs two blocks in the order of their calls, and trains them inside an eager model.
It is right on a GPU."""

# kind: clean
import copy

import torch

torch.manual_seed(0)
blocks = [
    torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU(), torch.nn.LayerNorm(8)) for _ in range(2)
]
model = torch.nn.Sequential(torch.nn.Linear(4, 8), *blocks, torch.nn.Linear(8, 1)).cuda()
reference = copy.deepcopy(model)
samples = tuple((torch.randn(16, 8, device="cuda", requires_grad=True),) for _ in blocks)
torch.cuda.make_graphed_callables(tuple(blocks), samples)

optimizers = [torch.optim.SGD(each.parameters(), lr=0.01, momentum=0.9) for each in (model, reference)]
for step in range(5):
    x = torch.randn(16, 4, device="cuda")
    for each, optimizer in zip((model, reference), optimizers, strict=True):
        each.train()
        optimizer.zero_grad()
        each(x).square().mean().backward()
        optimizer.step()
        if step == 2:
            with torch.no_grad():
                each.eval()(x)
print("correct:", torch.allclose(model[1][0].weight, reference[1][0].weight, atol=1e-5))
