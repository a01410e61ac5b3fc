"""A layer overwrites its sum for the first microbatch and adds for the others, by a flag that the loop sets.
On a GPU each replay is a first microbatch."""

# kind: host
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


class Summing(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.is_first = True
        self.register_buffer("total", torch.zeros(4))

    def forward(self, x):
        if self.is_first:  # blame
            self.total.zero_()
        self.total += x


layer, x, graphs = Summing().cuda(), torch.ones(4, device="cuda"), {}
for is_first in (False, True) if fixed else (True,):
    layer.is_first, graphs[is_first] = is_first, torch.cuda.CUDAGraph()
    with torch.cuda.graph(graphs[is_first]):
        layer(x)

for microbatch in range(3):
    layer.is_first = microbatch == 0  # blame
    graphs[layer.is_first or not fixed].replay()  # blame
print("correct:", layer.total.tolist() == [3] * 4)
