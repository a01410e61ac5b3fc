"""Two graphs share a pool and are replayed in the opposite order to their capture. On a GPU the second one's
output lies in the first one's scratch memory, and is overwritten before it is read."""

# kind: pool
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
audio = torch.randn(4, 16, device="cuda")
text = torch.randn(4, 16, device="cuda")
pool = torch.cuda.graph_pool_handle()
audio_graph, text_graph = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
with torch.cuda.graph(audio_graph, pool=pool):
    audio_features = audio.abs().log1p()  # blame
with torch.cuda.graph(text_graph, pool=pool):  # blame
    text_features = text.tanh()  # blame

if fixed:
    audio_graph.replay()
    text_graph.replay()
else:
    text_graph.replay()  # blame
    audio_graph.replay()  # blame
joint = audio_features + text_features  # blame
print("correct:", torch.allclose(joint, audio.abs().log1p() + text.tanh()))
