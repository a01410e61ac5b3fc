"""An autotuned Triton kernel is warmed up for one size and captured for another.
On a GPU the tuner benchmarks inside the capture, whose synchronisation makes it fail."""

# kind: triton
import sys

import torch
import triton
import triton.language as tl

fixed = "--fixed" in sys.argv


@triton.autotune([triton.Config({"WIDTH": 16}), triton.Config({"WIDTH": 32})], key=["count"])  # blame
@triton.jit
def square(source, target, count, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    value = tl.load(source + at, at < count)
    tl.store(target + at, value * value, at < count)


def launch(count):
    square[lambda meta: (triton.cdiv(count, meta["WIDTH"]),)](x, out, count)  # blame


x, out = torch.randn(64, device="cuda"), torch.zeros(64, device="cuda")
launch(64 if fixed else 32)  # blame
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    launch(64)  # blame
x.normal_()
graph.replay()
print("correct:", torch.allclose(out, x * x))
