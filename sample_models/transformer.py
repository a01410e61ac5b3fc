"""Transformer: many small ops, so most of the time is Python's. Compare the timeline's two lanes."""

import torch
from torch import Tensor, nn


class Attention(nn.Module):
    """Written out, so that the scores and the weights can be inspected."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor, future: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        scores = q @ k.mT / q.shape[-1] ** 0.5
        weights = scores.masked_fill(future, float("-inf")).softmax(dim=-1)
        mixed: Tensor = self.out((weights @ v).transpose(1, 2).flatten(2))
        return mixed


class Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.attention = Attention(width, heads)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x: Tensor, future: Tensor) -> Tensor:
        x = x + self.attention(self.norm1(x), future)
        x = x + self.mlp(self.norm2(x))
        return x


class LanguageModel(nn.Module):
    def __init__(self, vocabulary: int = 100, width: int = 32, depth: int = 4) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(64, width)
        self.layers = nn.ModuleList(Layer(width, heads=4) for _ in range(depth))
        self.head = nn.Linear(width, vocabulary)

    def forward(self, tokens: Tensor) -> dict[str, Tensor]:
        # Without device=, this would be made on the host, and the capture would fail.
        steps = torch.arange(tokens.shape[1], device=tokens.device)
        future = steps > steps[:, None]
        x = self.tokens(tokens) + self.positions(steps)
        for layer in self.layers:
            x = layer(x, future)
        return {"logits": self.head(x), "hidden": x}


def make() -> tuple[nn.Module, tuple[Tensor]]:
    torch.manual_seed(0)
    return LanguageModel().eval(), (torch.randint(100, (1, 12)),)
