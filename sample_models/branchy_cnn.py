"""Branchy CNN: parallel branches that join again. Open a block in the graph to see them."""

import torch
from torch import Tensor, nn


def unit(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Block(nn.Module):
    """Three branches that do not depend on each other, and a shortcut around them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = unit(width, width // 4, 1)
        self.wide = unit(width, width // 2, 3)
        self.pool = nn.MaxPool2d(3, stride=1, padding=1)
        self.pooled = unit(width, width // 4, 1)

    def forward(self, x: Tensor) -> Tensor:
        narrow = self.narrow(x)
        wide = self.wide(x)
        pooled = self.pooled(self.pool(x))
        return x + torch.cat([narrow, wide, pooled], dim=1)


class BranchyCnn(nn.Module):
    def __init__(self, width: int = 32, classes: int = 10) -> None:
        super().__init__()
        self.stem = unit(3, width, 3)
        self.block1 = Block(width)
        self.block2 = Block(width)
        self.head = nn.Linear(width, classes)

    def forward(self, image: Tensor) -> Tensor:
        x = self.stem(image)
        x = self.block1(x)
        x = self.block2(x)
        logits: Tensor = self.head(x.mean(dim=(2, 3)))
        return logits


def make() -> tuple[nn.Module, tuple[Tensor]]:
    torch.manual_seed(0)
    return BranchyCnn().eval(), (torch.randn(1, 3, 32, 32),)
