"""The captured step waits for an event that a prefetch recorded before the capture.
On a GPU the capture fails at that wait."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
weights, x = torch.zeros(8, device="cuda"), torch.randn(8, device="cuda")
loader, loaded = torch.cuda.Stream(), torch.cuda.Event()
loader.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(loader):
    weights.fill_(2)
    loaded.record()  # blame

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    if not fixed:
        torch.cuda.current_stream().wait_event(loaded)  # blame
    y = x * weights
graph.replay()
print("correct:", torch.allclose(y, x * 2))
