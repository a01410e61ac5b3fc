"""A PPO update as one graph. It prints whether it gets the weights of the same updates run eagerly."""

import copy

import torch
from torch import nn
from torch.distributions import Normal

torch.manual_seed(0)


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.actor, self.critic, self.log_std = nn.Linear(6, 2), nn.Linear(6, 1), nn.Parameter(torch.zeros(2))


def trainer(agent):
    optimizer = torch.optim.Adam(agent.parameters(), lr=1e-2)

    def update(states, actions, old_log_probs, advantages, returns):
        policy = Normal(agent.actor(states), agent.log_std.exp())
        ratio = (policy.log_prob(actions).sum(1) - old_log_probs).exp()
        loss = -torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages).mean()
        loss = loss + (agent.critic(states)[:, 0] - returns).square().mean() - 0.01 * policy.entropy().mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
        optimizer.step()

    return update, torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.1, 8)


batches = [[torch.randn(16, *sizes, device="cuda") for sizes in ((6,), (2,), (), (), ())] for _ in range(8)]
graphed = Agent().cuda()
eager = copy.deepcopy(graphed)
update, scheduler = trainer(graphed)
inputs, side, graph = copy.deepcopy(batches[0]), torch.cuda.Stream(), torch.cuda.CUDAGraph()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    update(*inputs)
torch.cuda.current_stream().wait_stream(side)
with torch.cuda.graph(graph):
    update(*inputs)
for batch in batches[1:]:
    scheduler.step()
    torch._foreach_copy_(inputs, batch)
    graph.replay()
update, scheduler = trainer(eager)
for batch in batches:
    update(*batch)
    scheduler.step()
print(all(map(torch.equal, graphed.parameters(), eager.parameters())))
