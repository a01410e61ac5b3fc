"""Compiles each block of a model by itself, and serves a few sizes. It has no fault."""

# kind: clean
import torch
from torch import nn

torch.manual_seed(0)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)

    def forward(self, x):
        return x + self.linear(x).relu()


blocks = nn.ModuleList(Block() for _ in range(6)).cuda()
compiled = [torch.compile(block, mode="reduce-overhead") for block in blocks]
correct = True
with torch.no_grad():
    for rows in (2, 4, 8) * 4:
        torch.compiler.cudagraph_mark_step_begin()
        x = expected = torch.randn(rows, 8, device="cuda")
        for block, fast in zip(blocks, compiled, strict=True):
            x, expected = fast(x), block(expected)
        correct &= torch.allclose(x, expected, atol=1e-4)
print("correct:", correct)
