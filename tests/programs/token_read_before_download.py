"""Starts a download of the sampled token into pinned memory, and reads it at once.
On a GPU the host gets the token before."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
logits = torch.zeros(10, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    token = logits.argmax()

host, tokens = torch.zeros((), dtype=torch.long).pin_memory(), []
for step in range(3):
    logits[step].fill_(step + 1.0)
    graph.replay()
    host.copy_(token, non_blocking=True)  # blame
    if fixed:
        torch.cuda.current_stream().synchronize()
    tokens.append(host.item())  # blame
print("correct:", tokens == [0, 1, 2])
