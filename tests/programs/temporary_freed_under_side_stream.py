"""In a capture, a side stream reads a temporary that the main stream frees and allocates again.
On a GPU the new tensor overwrites it while it is read."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
x, side = torch.randn(64, device="cuda"), torch.cuda.Stream()


def step():
    main = torch.cuda.current_stream()
    hidden = x.tanh()  # blame
    side.wait_stream(main)
    with torch.cuda.stream(side):
        norm = hidden.norm()  # blame
    if fixed:
        hidden.record_stream(side)
    del hidden  # blame
    gate = x.sigmoid()  # blame
    main.wait_stream(side)
    return gate * norm


graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = step()
graph.replay()
print("correct:", torch.allclose(y, x.sigmoid() * x.tanh().norm()))
