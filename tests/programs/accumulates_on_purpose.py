"""Adds up the gradients of three replays, clips them, steps eagerly and clears them in place.
It is right on a GPU."""

# kind: clean
import copy

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1)).cuda()
reference = copy.deepcopy(model)
optimizers = [torch.optim.AdamW(each.parameters(), lr=0.01) for each in (model, reference)]
schedulers = [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5) for optimizer in optimizers]
x, side = torch.randn(8, 4, device="cuda"), torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    model(x).square().mean().backward()
torch.cuda.current_stream().wait_stream(side)
model.zero_grad(set_to_none=False)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    model(x).square().mean().backward()

for step in range(9):
    x.normal_()
    graph.replay()
    reference(x).square().mean().backward()
    for each, optimizer, scheduler in zip((model, reference), optimizers, schedulers, strict=True):
        if step % 3 == 2:
            torch.nn.utils.clip_grad_norm_(each.parameters(), 1.0)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad(set_to_none=False)
print("correct:", torch.allclose(model[0].weight, reference[0].weight, atol=1e-5))
