"""A table is built on first use, in the second capture of a pool, and that graph is replayed once to fill it.
On a GPU it lies in the first graph's scratch memory, and eager code then reads what that left."""

# kind: pool
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
x, pool = torch.randn(32, device="cuda"), torch.cuda.graph_pool_handle()
decode, build = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
with torch.cuda.graph(decode, pool=pool):  # blame
    y = x.exp().sum()  # blame
with torch.cuda.graph(build, pool=None if fixed else pool):  # blame
    table = torch.arange(32.0, device="cuda")  # blame

build.replay()
decode.replay()  # blame
position = table[5] + 0  # blame
print("correct:", position.item() == 5)
