"""Draws diffusion noise from a generator of its own, which the graph has not been told about.
On a GPU with PyTorch 2.13 or earlier the capture fails at the draw."""

# kind: random
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
generator = torch.Generator("cuda").manual_seed(7)  # blame
latent = torch.zeros(4, 8, device="cuda")
graph = torch.cuda.CUDAGraph()
if fixed:
    graph.register_generator_state(generator)
with torch.cuda.graph(graph):
    noisy = latent + torch.randn(4, 8, device="cuda", generator=generator)  # blame

graph.replay()
first = noisy.clone()
graph.replay()
print("correct:", not torch.equal(first, noisy))
