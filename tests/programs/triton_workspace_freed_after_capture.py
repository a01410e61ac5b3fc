"""A table that only a captured Triton kernel reads is freed.
On a GPU the replay reads whatever takes its place."""

# kind: triton
import gc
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


table, y, graph = torch.ones(64, device="cuda"), torch.zeros(64, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    add_one[(1,)](table, y, 64, 64)
# Triton's compiler leaves a copy of these variables in a reference cycle.
gc.collect()
if not fixed:
    del table  # blame
other = torch.zeros(64, device="cuda")
graph.replay()
print("correct:", y.tolist() == [2] * 64)
