"""Graphs of a few nodes, from which a visit to a GPU host brings back fixtures."""

import torch
import torch.nn.functional as F


def forked():
    """Kernels, a copy and a fill, on two streams."""
    side = torch.cuda.Stream()

    def step(x):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            left = x.sin().clone()
        right = torch.zeros_like(x).add_(x)
        torch.cuda.current_stream().wait_stream(side)
        return (left * right).sum(0)

    return step, (torch.randn(64, 256),)


def matmul_and_attention():
    """On recent GPUs these kernels use clusters and programmatic edges."""
    weight = torch.randn(256, 256, dtype=torch.bfloat16) / 16

    def step(x):
        heads = (x @ weight).view(1, 256, 4, 64).transpose(1, 2)
        return F.scaled_dot_product_attention(heads, heads, heads).transpose(1, 2).reshape(256, 256) @ weight

    return step, (torch.randn(256, 256, dtype=torch.bfloat16),)
