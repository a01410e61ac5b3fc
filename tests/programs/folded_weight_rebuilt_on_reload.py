"""A layer keeps a transposed copy of its weight and rebuilds it whenever weights are loaded.
On a GPU the graph still reads the old copy's memory after a reload."""

# kind: lifetime
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


class Projection(torch.nn.Module):
    transposed = None

    def load(self, weight):
        if fixed and self.transposed is not None:
            self.transposed.copy_(weight.t())
        else:
            self.transposed = weight.t().contiguous()  # blame

    def forward(self, x):
        return x @ self.transposed  # blame


layer = Projection()
layer.load(torch.randn(8, 16, device="cuda"))
x = torch.randn(4, 16, device="cuda")
layer(x)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    out = layer(x)
graph.replay()
layer.load(torch.randn(8, 16, device="cuda"))  # blame
graph.replay()  # blame
print("correct:", torch.allclose(out, layer(x)))
