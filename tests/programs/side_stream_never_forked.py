"""Runs a projection on a side stream that never joined the capture.
On a GPU it runs once, and every replay adds its first result."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
x, bias = torch.zeros(8, device="cuda"), torch.zeros(8, device="cuda")
side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    main = torch.cuda.current_stream()
    if fixed:
        side.wait_stream(main)
    with torch.cuda.stream(side):  # blame
        torch.mul(x, 3, out=bias)  # blame
    if fixed:
        main.wait_stream(side)
    y = x + bias
x.fill_(1)
graph.replay()
print("correct:", y.tolist() == [4] * 8)
