"""A whole step of a model under `fully_shard`, in one graph. Run it with torchrun.

The bug: gradients are clipped only while the loss is large, which the host has to read.
"""

import os
import sys

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard

FIXED = "--fixed" in sys.argv
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2)).cuda()
for part in model[0], model[2], model:
    fully_shard(part)
optimizer = torch.optim.Adam(model.parameters(), capturable=True)
torch.manual_seed(dist.get_rank())
x, side = torch.randn(4, 8, device="cuda"), torch.cuda.Stream()


def step():
    optimizer.zero_grad()
    loss = model(x).square().mean()
    loss.backward()
    if FIXED or loss > 0.01:  # blame
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return loss.detach()


side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    for _ in range(3):
        step()
torch.cuda.current_stream().wait_stream(side)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = step()
for _ in range(3):
    x.copy_(torch.randn(4, 8))
    graph.replay()
print(loss.item())
dist.destroy_process_group()
