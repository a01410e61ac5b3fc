"""A loader thread pins its next batch while the main thread captures; two flags make that timing certain.
On a GPU the allocation is refused in the default error mode, and the capture fails with it."""

# kind: host
import sys
import threading

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
begun, pinned = threading.Event(), threading.Event()


def load():
    begun.wait()
    try:
        torch.ones(256, 256).pin_memory()  # blame
    finally:
        pinned.set()


x = torch.randn(4, 16, device="cuda")
loader = threading.Thread(target=load)
loader.start()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph, capture_error_mode="thread_local" if fixed else "global"):  # blame
    begun.set()
    pinned.wait()
    out = x.relu()
loader.join()
graph.replay()
print("correct:", torch.equal(out, x.relu()))
