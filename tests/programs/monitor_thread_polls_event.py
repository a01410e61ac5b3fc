"""A watchdog thread polls an event while the main thread captures; two flags make that timing certain.
On a GPU the query is refused in the default error mode, and the capture fails."""

# kind: stream
import contextlib
import sys
import threading

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
x, progress = torch.randn(8, device="cuda"), torch.cuda.Event()
progress.record()
capturing, polled = threading.Event(), threading.Event()


def watchdog():
    capturing.wait()
    with contextlib.suppress(RuntimeError):
        progress.query()  # blame
    polled.set()


thread = threading.Thread(target=watchdog)
thread.start()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph, capture_error_mode="thread_local" if fixed else "global"):  # blame
    hidden = x.relu()
    capturing.set()
    polled.wait()
    y = hidden + 1
thread.join()
graph.replay()
print("correct:", torch.equal(y, x.relu() + 1))
