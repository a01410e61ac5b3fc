"""Launches a Triton kernel on a side stream, and another on its result without a wait.
On a GPU the second may run first."""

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


x, y, z = torch.zeros(3, 64, device="cuda")
side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
add_one[(1,)](x, y, 64, 64)
with torch.cuda.graph(graph):
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        add_one[(1,)](x, y, 64, 64)
    if fixed:
        torch.cuda.current_stream().wait_stream(side)
    add_one[(1,)](y, z, 64, 64)  # blame
    torch.cuda.current_stream().wait_stream(side)
graph.replay()
print("correct:", z.tolist() == [2] * 64)
