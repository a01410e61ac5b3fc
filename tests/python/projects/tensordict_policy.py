"""A policy and its update, each under tensordict's `CudaGraphModule`.

The bug: the exploration noise is annealed in a Python number, which the graph has baked in.
"""

import sys

import torch
from tensordict import TensorDict
from tensordict.nn import CudaGraphModule, TensorDictModule

FIXED = "--fixed" in sys.argv


class Actor(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Linear(3, 1)
        self.noise = torch.ones((), device="cuda") if FIXED else 1.0

    def forward(self, observation):
        mean = self.net(observation)
        return mean + self.noise * torch.randn_like(mean)  # blame


def update(batch):
    optimizer.zero_grad()
    loss = (batch["reward"] * (actor.net(batch["observation"]) - batch["action"]).square()).mean()
    loss.backward()
    optimizer.step()
    return TensorDict(loss=loss.detach())


torch.manual_seed(0)
actor = Actor().cuda()
optimizer = torch.optim.Adam(actor.parameters(), capturable=True)
policy = CudaGraphModule(TensorDictModule(actor, ["observation"], ["action"]))
update = CudaGraphModule(update, in_keys=[], out_keys=[])
for _ in range(8):
    with torch.no_grad():
        batch = policy(TensorDict(observation=torch.randn(4, 3, device="cuda"), batch_size=[4]))
    batch["reward"] = (-batch["action"].square()).exp()
    loss = update(batch)["loss"]
    actor.noise *= 0.9
print(loss.item())
