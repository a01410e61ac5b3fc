"""Training step: forward, backward and the optimizer in one capture, with dropout and batch norm."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


class Classifier(nn.Module):
    def __init__(self, features: int = 16, hidden: int = 32, classes: int = 4) -> None:
        super().__init__()
        self.hidden = nn.Linear(features, hidden)
        self.norm = nn.BatchNorm1d(hidden)
        self.dropout = nn.Dropout(0.1)
        self.head = nn.Linear(hidden, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.hidden(x)).relu()
        logits: Tensor = self.head(self.dropout(x))
        return logits


def make() -> tuple[Callable[[Tensor, Tensor], Tensor], tuple[Tensor, Tensor]]:
    torch.manual_seed(0)
    model = Classifier()
    # Try torch.optim.Adam here: its step count lives on the host, so a replay would freeze it.
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)

    def step(x: Tensor, labels: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step, (torch.randn(8, 16), torch.randint(4, (8,)))
