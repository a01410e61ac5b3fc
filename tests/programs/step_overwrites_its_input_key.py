"""A recurrent policy reads a dictionary and stores its new memory under the key that it read.
On a GPU that entry is the graph's output from then on, so the memory copied in before a replay is ignored."""

# kind: lifetime
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


def policy(batch):
    batch["memory"] = (batch["memory"] + batch["observation"]).tanh()  # blame
    batch["action"] = batch["memory"].sum(-1)
    return batch


def sample():
    return {key: torch.randn(2, 8, device="cuda") for key in ("observation", "memory")}


static = sample()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    out = policy(dict(static) if fixed else static)  # blame
batch = sample()
for key, value in batch.items():
    static[key].copy_(value)  # blame
graph.replay()  # blame
print("correct:", torch.allclose(out["action"], policy(batch)["action"]))
