"""Ways to train on two ranks under torchrun. Each overlaps collectives with other work, and has no bug."""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import fsdp, pipelining
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import parallel
from torch.nn.parallel import DistributedDataParallel

rank = int(os.environ["LOCAL_RANK"])
device = torch.device("cuda", rank)
torch.cuda.set_device(device)
dist.init_process_group("nccl")
torch.manual_seed(rank)


def network(middle=nn.LayerNorm):
    return nn.Sequential(nn.Linear(8, 16), middle(16), nn.Linear(16, 8)).cuda()


def train(model, optimizer=None):
    optimizer = optimizer or torch.optim.Adam(model.parameters())
    for _ in range(4):
        optimizer.zero_grad()
        model(torch.randn(4, 8, device="cuda")).float().square().mean().backward()
        optimizer.step()


train(DistributedDataParallel(network(nn.SyncBatchNorm), bucket_cap_mb=1e-4, gradient_as_bucket_view=True))
train(DistributedDataParallel(network(nn.BatchNorm1d), find_unused_parameters=True))

model = DistributedDataParallel(network())
state = powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2, min_compression_rate=0.1)
model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
train(model, ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam))

policy = fsdp.wrap.ModuleWrapPolicy({nn.Linear})
train(fsdp.FullyShardedDataParallel(network(), auto_wrap_policy=policy, forward_prefetch=True))

model = network()
for part in model[0], model[2], model:
    fsdp.fully_shard(part, offload_policy=fsdp.CPUOffloadPolicy())
train(model)

plan = {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}
train(parallel.parallelize_module(network(nn.Identity), init_device_mesh("cuda", (2,)), plan))

stage = pipelining.PipelineStage(network(), rank, 2, device)
schedule, batch = pipelining.Schedule1F1B(stage, 4, loss_fn=nn.functional.mse_loss), torch.randn(8, 8).cuda()
schedule.step(batch) if rank == 0 else schedule.step(target=batch)
dist.destroy_process_group()
