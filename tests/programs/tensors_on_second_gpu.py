"""Keeps its tensors on the second GPU and captures while the first is current; it needs two GPUs.
There the work runs once outside the capture, and replaying the empty graph changes nothing."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
device = torch.device("cuda:1")
if fixed:
    torch.cuda.set_device(device)
image = torch.rand(3, 8, 8, device=device)
out = torch.zeros_like(image)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):  # blame
    torch.sub(image, 0.5, out=out)  # blame
image.uniform_()
graph.replay()
print("correct:", torch.allclose(out, image - 0.5))
