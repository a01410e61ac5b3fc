"""Moves the model to the host to save memory, and back before the next request.
On a GPU the weights then lie elsewhere, and the graph reads their old memory."""

# kind: lifetime
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
torch.set_grad_enabled(False)
model, x = torch.nn.Linear(8, 8, device="cuda"), torch.randn(2, 8, device="cuda")


def capture():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        return graph, model(x)


graph, y = capture()
graph.replay()
model.cpu()  # blame
other_work = [torch.zeros(8, 8, device="cuda") for _ in range(2)]
model.cuda()  # blame
if fixed:
    graph, y = capture()
graph.replay()  # blame
print("correct:", torch.allclose(y, model(x)))
