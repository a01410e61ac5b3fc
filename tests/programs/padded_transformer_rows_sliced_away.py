"""Serves batches of any size through one graph of a transformer layer, and slices the padding away.
It is right on a GPU."""

# kind: clean
import torch

torch.manual_seed(0)
torch.set_grad_enabled(False)
layer = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
model = torch.nn.Sequential(torch.nn.Embedding(20, 16), layer, torch.nn.Linear(16, 20)).cuda().eval()
tokens, graph = torch.zeros(4, 6, dtype=torch.long, device="cuda"), torch.cuda.CUDAGraph()
model(tokens)
with torch.cuda.graph(graph):
    scores = model(tokens)[:, -1].log_softmax(-1)

correct = True
for rows in (4, 1, 3, 2):
    batch = torch.randint(20, (rows, 6), device="cuda")
    tokens[:rows] = batch
    graph.replay()
    correct &= torch.allclose(scores[:rows], model(batch)[:, -1].log_softmax(-1), atol=1e-4)
print("correct:", correct)
