"""Alternates between two pinned buffers and two graphs, with events in both directions.
It is right on a GPU."""

# kind: clean
import torch

torch.manual_seed(0)
torch.set_grad_enabled(False)
layer, total = torch.nn.Linear(8, 8, device="cuda"), torch.zeros(8, device="cuda")
staging = [torch.zeros(4, 8).pin_memory() for _ in range(2)]
inputs = [torch.empty(4, 8, device="cuda") for _ in range(2)]
uploaded, consumed = ([torch.cuda.Event() for _ in range(2)] for _ in range(2))
graphs, copy_stream = [torch.cuda.CUDAGraph() for _ in range(2)], torch.cuda.Stream()
for graph, x in zip(graphs, inputs, strict=True):
    with torch.cuda.graph(graph):
        total += layer(x).sum(0)

batches = torch.randn(7, 4, 8)
for step, batch in enumerate(batches):
    side = step % 2
    while not uploaded[side].query():
        pass
    staging[side].numpy()[:] = batch.numpy()
    with torch.cuda.stream(copy_stream):
        consumed[side].wait()
        inputs[side].copy_(staging[side], non_blocking=True)
        uploaded[side].record()
    uploaded[side].wait()
    graphs[side].replay()
    consumed[side].record()
print("correct:", torch.allclose(total, layer(batches.cuda()).sum((0, 1)), atol=1e-4))
