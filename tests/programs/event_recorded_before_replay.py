"""Records its 'done' event before the replay, and lets a second stream read the output after that event.
On a GPU the event says nothing of the replay."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
x, graph = torch.randn(16, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x.exp()

side, done = torch.cuda.Stream(), torch.cuda.Event()
done.record()  # blame
graph.replay()  # blame
if fixed:
    done.record()
with torch.cuda.stream(side):
    done.wait()
    peak = y.max()  # blame
side.synchronize()
print("correct:", torch.allclose(peak, x.exp().max()))
