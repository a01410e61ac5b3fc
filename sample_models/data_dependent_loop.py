"""Data-dependent loop: a model that cannot be replayed, and why. Press F7 to see how its runs differ."""

import torch
from torch import Tensor, nn


class Refiner(nn.Module):
    """Improves its estimate until the last change is small."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(width, 64), nn.Tanh(), nn.Linear(64, width, bias=False))
        self.update = nn.Linear(width, width, bias=False)
        self.head = nn.Linear(width, 2)

    def forward(self, x: Tensor) -> Tensor:
        start = x * self.encoder(x)
        estimate, change = start, start
        # `for _ in range(12):` in place of this line makes the model replayable.
        while change.abs().max() > 1e-3:
            refined = start + 0.6 * self.update(estimate).tanh()
            change = refined - estimate
            estimate = refined
        scores: Tensor = self.head(estimate)
        return scores


def inputs(run: int) -> tuple[Tensor]:
    """Larger inputs take more steps to settle."""
    generator = torch.Generator().manual_seed(run)
    return (torch.randn(4, 16, generator=generator) * (2.0 if run % 2 else 0.1),)


def make() -> tuple[nn.Module, tuple[Tensor]]:
    torch.manual_seed(0)
    return Refiner().eval(), inputs(0)
