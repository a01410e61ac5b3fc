"""Serves two cameras with two graphs from one pool, each replayed on its own stream.
On a GPU both use the same scratch memory at the same time."""

# kind: pool
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
pool = None if fixed else torch.cuda.graph_pool_handle()  # blame
frames = [torch.rand(8, 8, device="cuda") for _ in range(2)]
streams = [torch.cuda.Stream() for _ in frames]
graphs, edges = [], []
for frame in frames:
    graphs.append(torch.cuda.CUDAGraph())
    with torch.cuda.graph(graphs[-1], pool=pool):  # blame
        edges.append((frame - frame.t()).abs())  # blame

for graph, stream in zip(graphs, streams, strict=True):
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        graph.replay()  # blame
torch.cuda.synchronize()
print(
    "correct:",
    all(torch.equal(edge, (frame - frame.t()).abs()) for edge, frame in zip(edges, frames, strict=True)),
)
