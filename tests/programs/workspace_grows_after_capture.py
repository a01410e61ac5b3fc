"""A shared workspace grows on demand, and a long prompt arrives after the decode graph was captured.
On a GPU the graph then writes into freed memory, here into a tensor that was allocated since."""

# kind: lifetime
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


class Workspace:
    memory = torch.empty(0, device="cuda")

    def like(self, x):
        if self.memory.numel() < x.numel():
            self.memory = torch.empty(x.numel(), device="cuda")  # blame
        return self.memory[: x.numel()].view_as(x)


def forward(x):
    return torch.exp(x, out=workspace.like(x)).sum(-1)  # blame


workspace = Workspace()
token, prompt = torch.randn(1, 16, device="cuda"), torch.randn(64, 16, device="cuda")
forward(prompt if fixed else token)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    out = forward(token)
forward(prompt)  # blame
counters = [torch.zeros(16, device="cuda") for _ in range(8)]
graph.replay()  # blame
print("correct:", not torch.stack(counters).any().item())
