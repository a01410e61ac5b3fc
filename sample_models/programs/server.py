"""An embedding server with two bugs that no exception shows: `graphstep run -- python server.py`."""

import torch
from torch import nn

torch.manual_seed(0)
embedding = nn.Embedding(100, 32).cuda()
layer = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32)).cuda()


def embed(tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    hidden: torch.Tensor = layer(embedding(tokens))
    total = (hidden * mask[..., None]).sum(1)
    return total / mask.sum(1, keepdim=True)


with torch.no_grad():
    tokens, mask = torch.zeros(4, 8, dtype=torch.long).cuda(), torch.ones(4, 8).cuda()
    embed(tokens, mask)
    graph, logging_stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        embeddings = embed(tokens, mask)
    norms = []
    for request in range(1, 41):
        lengths = torch.randint(1, 9, (4, 1))
        if request == 27:
            lengths[2] = 0
        tokens.copy_(torch.randint(100, (4, 8)))
        mask.copy_(torch.arange(8) < lengths)
        graph.replay()
        with torch.cuda.stream(logging_stream):
            norms.append(embeddings.norm())
        torch.cuda.synchronize()
print("mean norm:", torch.stack(norms).mean().item())
