"""A whole DDP step in one graph, as PyTorch's manual shows it. Run it with torchrun.

The bug: the gradients are zeroed once, before the capture, so each replay adds to the last one's.
"""

import os
import sys

import torch
import torch.distributed as dist

FIXED = "--fixed" in sys.argv
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
torch.manual_seed(dist.get_rank())
x, side = torch.randn(4, 8, device="cuda"), torch.cuda.Stream()


def step():
    if FIXED:
        optimizer.zero_grad(set_to_none=False)
    loss = model(x).square().mean()
    loss.backward()  # blame
    optimizer.step()
    return loss.detach()


side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).cuda())
    optimizer = torch.optim.Adam(model.parameters(), torch.tensor(0.1, device="cuda"), capturable=True)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    for _ in range(11):
        step()
torch.cuda.current_stream().wait_stream(side)
optimizer.zero_grad(set_to_none=False)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = step()
for _ in range(3):
    x.copy_(torch.randn(4, 8))
    graph.replay()
    scheduler.step()
print(loss.item())
dist.destroy_process_group()
