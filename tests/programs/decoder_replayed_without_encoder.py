"""Captures an encoder and a decoder, and replays only the decoder, since the input has not changed.
On a GPU the encoder has never run."""

# kind: uninitialised
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
x, state = torch.randn(8, device="cuda"), torch.ones(8, device="cuda")
encode, decode = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
with torch.cuda.graph(encode):  # blame
    memory = x.tanh()  # blame
with torch.cuda.graph(decode):
    y = memory * state  # blame

if fixed:
    encode.replay()
decode.replay()  # blame
print("correct:", torch.allclose(y, x.tanh()))
