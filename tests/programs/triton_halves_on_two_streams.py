"""Two streams fill the halves of one tensor, through the same pointer and an offset. It has no fault."""

# kind: clean
import torch
import triton
import triton.language as tl

torch.manual_seed(0)


@triton.jit
def fill(target, first, WIDTH: tl.constexpr):
    at = first + tl.arange(0, WIDTH)
    tl.store(target + at, at.to(tl.float32))


y, side, graph = torch.empty(128, device="cuda"), torch.cuda.Stream(), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        fill[(1,)](y, 0, 64)
    fill[(1,)](y, 64, 64)
    torch.cuda.current_stream().wait_stream(side)
graph.replay()
print("correct:", y.tolist() == list(range(128)))
