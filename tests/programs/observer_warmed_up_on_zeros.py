"""Warms up a normaliser that tracks its input's mean on a buffer of zeros.
On a GPU, too, the mean then starts from the dummy batch's."""

# kind: state
# a warning will do
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


class Centre(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.full((4,), 5.0))

    def forward(self, x):
        self.mean.lerp_(x.mean(0), 0.5)  # blame
        return x - self.mean


centre, x = Centre().cuda(), torch.zeros(8, 4, device="cuda")
saved = centre.mean.clone()
for _ in range(3):
    centre(x)  # blame
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = centre(x)
if fixed:
    centre.mean.copy_(saved)
x.copy_(torch.full((8, 4), 5.0))
graph.replay()
print("correct:", y.abs().max().item() == 0)
