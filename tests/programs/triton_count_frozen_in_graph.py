"""Passes a Triton kernel the number of elements as a Python integer, which later grows.
On a GPU each replay uses the captured number."""

# kind: triton
import sys

import torch
import triton
import triton.language as tl

fixed = "--fixed" in sys.argv
torch.manual_seed(0)


@triton.jit
def add_one(source, target, count, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(target + at, tl.load(source + at, at < count) + 1, at < count)


x, y = torch.zeros(2, 64, device="cuda")
batch = {"count": 64 if fixed else 32}
graph = torch.cuda.CUDAGraph()
add_one[(1,)](x, x.clone(), batch["count"], 64)
with torch.cuda.graph(graph):
    add_one[(1,)](x, y, batch["count"], 64)  # blame
graph.replay()
batch["count"] = 64
graph.replay()
print("correct:", y.tolist() == [1] * 64)
