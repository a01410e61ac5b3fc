"""A layer rounds its weight on the first call and keeps the result, while training changes the weight.
On a GPU the rounding is not in the graph."""

# kind: state
# a warning will do
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
torch.set_grad_enabled(False)


class Rounded(torch.nn.Linear):
    rounded = None

    def forward(self, x):
        if self.rounded is None:  # blame
            self.rounded = (self.weight * 8).round() / 8  # blame
        return x @ self.rounded.T  # blame


layer, x = Rounded(4, 4, device="cuda"), torch.randn(2, 4, device="cuda")
layer(x)  # blame
if fixed:
    layer.rounded = None
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = layer(x)
for _ in range(2):
    layer.weight.add_(0.5)  # blame
    graph.replay()  # blame
print("correct:", torch.allclose(y, x @ ((layer.weight * 8).round() / 8).T))
