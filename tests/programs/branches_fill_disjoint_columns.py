"""Three branches of a graph fill interleaved columns of one buffer from empty. It is right on a GPU."""

# kind: clean
import torch

torch.manual_seed(0)
x, streams = torch.randn(8, 4, device="cuda"), [torch.cuda.Stream() for _ in range(3)]
functions = (torch.sin, torch.cos, torch.tanh)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    out, main = torch.empty(8, 4, 3, device="cuda"), torch.cuda.current_stream()
    for column, (stream, function) in enumerate(zip(streams, functions, strict=True)):
        stream.wait_stream(main)
        with torch.cuda.stream(stream):
            out[..., column] = function(x)
    for stream in streams:
        main.wait_stream(stream)
    y = out.sum(-1)
for _ in range(2):
    x.normal_()
    graph.replay()
print("correct:", torch.allclose(y, x.sin() + x.cos() + x.tanh()))
