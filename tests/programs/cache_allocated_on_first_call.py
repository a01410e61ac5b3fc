"""A layer makes its cache in its first call, and that call is the capture.
On a GPU each replay clears the cache."""

# kind: state
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


class Cache(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.keys = None

    def forward(self, key, position):
        if self.keys is None:  # blame
            self.keys = key.new_zeros(4, 2)  # blame
        self.keys.index_copy_(0, position, key)
        return self.keys.sum(0)


cache, key = Cache(), torch.ones(1, 2, device="cuda")
position, graph = torch.zeros(1, dtype=torch.long, device="cuda"), torch.cuda.CUDAGraph()
if fixed:
    cache(key, position)
with torch.cuda.graph(graph):
    total = cache(key, position)
for step in range(3):
    position.fill_(step)
    graph.replay()
print("correct:", total.tolist() == [3, 3])
