"""Tracks the largest activation on a second stream while the main one goes on.
On a GPU the capture fails at its end, because the second stream never rejoins it."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
layer = torch.nn.Linear(16, 16, device="cuda").requires_grad_(False)
x = torch.randn(4, 16, device="cuda")
peak = torch.zeros((), device="cuda")
monitor = torch.cuda.Stream()


def forward():
    hidden = layer(x)
    monitor.wait_stream(torch.cuda.current_stream())  # blame
    with torch.cuda.stream(monitor):  # blame
        peak.copy_(hidden.abs().max())  # blame
    out = hidden.relu()
    if fixed:
        torch.cuda.current_stream().wait_stream(monitor)
    return out


forward()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):  # blame
    out = forward()
x.normal_()
graph.replay()
print("correct:", torch.allclose(peak, layer(x).abs().max()))
