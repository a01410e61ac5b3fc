"""Uploads the next batch on a copy stream while the last replay may still be reading the input.
On a GPU that replay may see parts of both batches."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
x, total = torch.zeros(8, device="cuda"), torch.zeros(8, device="cuda")
copy_stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    total += x.square()

batches = torch.randn(4, 8).pin_memory()
for batch in batches:
    if fixed:
        copy_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(copy_stream):
        x.copy_(batch, non_blocking=True)  # blame
    torch.cuda.current_stream().wait_stream(copy_stream)
    graph.replay()  # blame
print("correct:", torch.allclose(total.cpu(), batches.square().sum(0)))
