"""Runs two microbatches forward through one graphed stage before either goes backward, as a pipeline does.
On a GPU the second forward overwrites the activations saved by the first, so the gradients are wrong."""

# kind: lifetime
import copy
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
stage = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.Tanh()).cuda()
eager = copy.deepcopy(stage)
stage = torch.cuda.make_graphed_callables(stage, (torch.randn(4, 16, device="cuda"),))
for weight in stage.parameters():
    weight.grad = torch.zeros_like(weight)

microbatches = torch.randn(2, 4, 16, device="cuda")
pending = []
for microbatch in microbatches:
    pending.append(stage(microbatch).sum())  # blame
    if fixed:
        pending.pop().backward()
for loss in pending:
    loss.backward()  # blame
eager(microbatches).sum().backward()
print("correct:", torch.allclose(stage[0].weight.grad, eager[0].weight.grad, atol=1e-5))
