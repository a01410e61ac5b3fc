"""Trains a compiled model with a graph break, dropout, batch norm and a compiled loss. It has no fault."""

# kind: clean
import torch
from torch import nn

torch.manual_seed(0)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.GELU(), nn.Dropout(0.1))
        self.head = nn.Linear(16, 1)

    def forward(self, x):
        hidden = self.body(x)
        torch._dynamo.graph_break()
        return self.head(hidden)


model = Net().cuda()
compiled = torch.compile(model, mode="reduce-overhead")
optimizer = torch.optim.AdamW(model.parameters(), 0.02)
x, losses = torch.randn(32, 8, device="cuda"), []
for _ in range(12):
    loss = (compiled(x) - x[:, :1]).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
print("correct:", losses[-1] < losses[0])
