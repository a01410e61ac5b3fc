"""Gives make_graphed_callables the second block first.
On a GPU one block's replays overwrite what the other saved."""

# kind: pool
import copy
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


def block():
    layers = [torch.nn.Linear(16, 16), torch.nn.Tanh(), torch.nn.Linear(16, 16), torch.nn.GELU()]
    return torch.nn.Sequential(*layers, torch.nn.Linear(16, 16), torch.nn.Dropout(0.0)).cuda()


def sample():
    return (torch.randn(16, 16, device="cuda", requires_grad=True),)


first, second = block(), block()
reference = copy.deepcopy(torch.nn.Sequential(first, second))
order = (first, second) if fixed else (second, first)
torch.cuda.make_graphed_callables(order, (sample(), sample()))  # blame
(x,) = sample()
hidden = first(x)  # blame
loss = second(hidden).square().sum()  # blame
loss.backward()  # blame
reference(x).square().sum().backward()
print("correct:", torch.allclose(first[0].weight.grad, reference[0][0].weight.grad, atol=1e-5))
