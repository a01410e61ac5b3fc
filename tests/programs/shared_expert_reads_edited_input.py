"""Runs a shared expert on a second stream while the routed expert scales their common input in place.
On a GPU the two branches of the graph race, so the shared expert may see either version."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
shared = torch.nn.Linear(16, 16, device="cuda").requires_grad_(False)
routed = torch.nn.Linear(16, 16, device="cuda").requires_grad_(False)
x = torch.randn(4, 16, device="cuda")
gate = torch.rand(4, 1, device="cuda")
overlap = torch.cuda.Stream()


def forward():
    hidden = x.tanh()
    overlap.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(overlap):
        common = shared(hidden)  # blame
    weighted = hidden * gate if fixed else hidden.mul_(gate)  # blame
    chosen = routed(weighted)
    torch.cuda.current_stream().wait_stream(overlap)
    return common + chosen


forward()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    out = forward()
x.normal_()
graph.replay()
print("correct:", torch.allclose(out, shared(x.tanh()) + routed(x.tanh() * gate), atol=1e-5))
