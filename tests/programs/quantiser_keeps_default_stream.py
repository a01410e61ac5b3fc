"""A quantiser remembers the stream on which it was built, the default one, and always launches there.
On a GPU its kernels run once during the capture and are not in the graph, so replays use old values."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


class Quantiser:
    def __init__(self):
        self.stream = torch.cuda.current_stream()  # blame
        self.levels = torch.zeros(4, 16, device="cuda")

    def __call__(self, x):
        with torch.cuda.stream(torch.cuda.current_stream() if fixed else self.stream):  # blame
            torch.mul(x, 8, out=self.levels)  # blame
            self.levels.round_()  # blame
        return self.levels


quantise = Quantiser()
x = torch.randn(4, 16, device="cuda")
quantise(x).softmax(-1)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    out = quantise(x).softmax(-1)
x.normal_()
graph.replay()
print("correct:", torch.allclose(out, (x * 8).round().softmax(-1)))
