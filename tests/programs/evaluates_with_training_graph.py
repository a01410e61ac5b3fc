"""Calls eval() and replays the graph that was captured in training mode.
On a GPU dropout stays on."""

# kind: host
import sys

import torch

fixed = "--fixed" in sys.argv
torch.manual_seed(0)
torch.set_grad_enabled(False)
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout(0.5)).cuda()
x, graphs = torch.randn(4, 8, device="cuda"), {}
for training in (False, True) if fixed else (True,):
    model.train(training)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # blame
        graphs[training] = graph, model(x)  # blame

graphs[True][0].replay()
model.eval()  # blame
graph, y = graphs[not fixed]
graph.replay()  # blame
print("correct:", torch.allclose(y, model(x)))
