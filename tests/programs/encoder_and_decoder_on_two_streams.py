"""Replays an encoder's graph on one stream and a decoder's on another, with no wait between them.
On a GPU the decoder may read the features before they are written."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
torch.set_grad_enabled(False)
encoder, decoder = torch.nn.Linear(8, 8, device="cuda"), torch.nn.Linear(8, 2, device="cuda")
x = torch.randn(4, 8, device="cuda")
encode, decode = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
with torch.cuda.graph(encode):
    features = encoder(x).relu()
with torch.cuda.graph(decode):
    logits = decoder(features)

first, second = torch.cuda.Stream(), torch.cuda.Stream()
with torch.cuda.stream(first):
    encode.replay()  # blame
if fixed:
    second.wait_stream(first)
with torch.cuda.stream(second):
    decode.replay()  # blame
torch.cuda.synchronize()
print("correct:", torch.allclose(logits, decoder(encoder(x).relu())))
