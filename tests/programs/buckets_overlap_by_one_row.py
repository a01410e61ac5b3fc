"""Two branches of a graph each fill their part of one buffer, and the parts share a row.
On a GPU either branch may write that row last."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
x, out = torch.randn(8, 4, device="cuda"), torch.zeros(8, 4, device="cuda")
side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
end = 4 if fixed else 5
with torch.cuda.graph(graph):
    main = torch.cuda.current_stream()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        torch.sin(x[:end], out=out[:end])  # blame
    torch.cos(x[4:], out=out[4:])  # blame
    main.wait_stream(side)
graph.replay()
print("correct:", torch.allclose(out, torch.cat([x[:4].sin(), x[4:].cos()])))
