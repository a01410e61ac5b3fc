"""A server with one graph for each batch size, in one pool. Its layers read a global context, which is set
for each capture and each request and then cleared. Padding goes to a spare slot. It is right on a GPU."""

# kind: clean
import types

import torch

torch.manual_seed(0)
torch.set_grad_enabled(False)
SPARE = 15
context = types.SimpleNamespace(slots=None, rows=0)
layer = torch.nn.Linear(8, 8, device="cuda")
cache = torch.zeros(16, 8, device="cuda")
tokens, slots = torch.zeros(4, 8, device="cuda"), torch.full((4,), SPARE, device="cuda")
outputs = torch.empty(4, 8, device="cuda")


def forward(x):
    hidden = layer(x[: context.rows]).tanh()
    cache.index_copy_(0, context.slots, hidden)
    return hidden * 2


graphs, pool = {}, None
for size in (4, 2, 1):
    context.slots, context.rows = slots[:size], size
    outputs[:size] = forward(tokens)
    graphs[size] = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graphs[size], pool):
        outputs[:size] = forward(tokens)
    pool = graphs[size].pool()
    context.slots, context.rows = None, 0

correct = True
for where in ([0, 1, 2, 3], [4], [5, 6, 7], [8, 9]):
    x = torch.randn(len(where), 8, device="cuda")
    context.slots, context.rows = torch.tensor(where, device="cuda"), len(where)
    slots.fill_(SPARE)
    slots[: len(where)], tokens[: len(where)] = context.slots, x
    graphs[min(size for size in graphs if size >= len(where))].replay()
    correct &= torch.allclose(outputs[: len(where)], layer(x).tanh() * 2, atol=1e-5)
    context.slots, context.rows = None, 0
print("correct:", correct)
