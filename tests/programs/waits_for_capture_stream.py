"""A runner replays a graph that ends in a copy to pinned memory, and then waits for the stream it was
captured on. On a GPU the replay runs on the current stream instead, so the host may read the result before it
arrives."""

# kind: stream
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
logits = torch.randn(4, 32, device="cuda")
tokens = torch.zeros(4, dtype=torch.long).pin_memory()
capture_stream = torch.cuda.Stream()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph, stream=capture_stream):
    tokens.copy_(logits.argmax(-1), non_blocking=True)

correct = True
for _ in range(3):
    logits.normal_()
    graph.replay()  # blame
    (torch.cuda.current_stream() if fixed else capture_stream).synchronize()  # blame
    chosen = tokens.tolist()  # blame
    correct &= chosen == logits.argmax(-1).tolist()
print("correct:", correct)
