"""A captured Triton kernel masks its load, but not its store.
On a GPU the last block writes past the end of its output."""

# kind: triton
import sys

import torch
import triton
import triton.language as tl

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


@triton.jit
def double(source, target, count, WIDTH: tl.constexpr, MASKS: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    value = tl.load(source + at, at < count)
    tl.store(target + at, value * 2, at < count if MASKS else None)  # blame


x, y, graph = torch.randn(100, device="cuda"), torch.zeros(100, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    double[(2,)](x, y, 100, 64, fixed)
graph.replay()
print("correct:", torch.equal(y, x * 2))
