"""Fills the graph's input on a copy stream, and replays without waiting for that stream.
On a GPU the replay may read the batch before."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
torch.set_grad_enabled(False)
layer = torch.nn.Linear(8, 8, device="cuda")
x, copy_stream = torch.zeros(4, 8, device="cuda"), torch.cuda.Stream()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = layer(x)

correct = True
for batch in torch.randn(3, 4, 8).pin_memory():
    copy_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(copy_stream):
        x.copy_(batch, non_blocking=True)  # blame
    if fixed:
        torch.cuda.current_stream().wait_stream(copy_stream)
    graph.replay()  # blame
    correct &= torch.allclose(y, layer(batch.cuda()))
print("correct:", correct)
