"""Small models whose training on CUDA differs most from the CPU's, as targets: `training.py:unet`."""

import torch
import torch.nn.functional as F
from torch import nn


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.rnn, self.head = kind(8, 16, num_layers=2, dropout=0.3, batch_first=True), nn.Linear(16, 4)

    def forward(self, x):
        return self.head(self.rnn(x)[0])


def convolutions(inputs, outputs):
    # A bias before a batch norm has a gradient of zero, so what is computed for it is all rounding.
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList([convolutions(3, 8), convolutions(8, 16)])
        self.bottom = convolutions(16, 16)
        self.up = nn.ModuleList([convolutions(32, 8), convolutions(16, 8)])
        self.head = nn.Conv2d(8, 2, 1)

    def forward(self, x):
        skips = []
        for block in self.down:
            skips.append(block(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for block in self.up:
            x = block(torch.cat([F.interpolate(x, scale_factor=2, mode="bilinear"), skips.pop()], 1))
        return self.head(x)


def transformer():
    """In float32 it uses memory-efficient attention, whose seed moves to the device in a capture."""
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(32, 4, 64, dropout=0.1, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    return nn.Sequential(encoder, nn.Linear(32, 4)), (torch.randn(2, 16, 32),)


def lstm():
    """cuDNN keeps a dropout state of its own, and makes it anew after the generator has been seeded."""
    torch.manual_seed(0)
    return Recurrent(nn.LSTM), (torch.randn(2, 6, 8),)


def gru():
    torch.manual_seed(0)
    return Recurrent(nn.GRU), (torch.randn(2, 6, 8),)


def unet():
    """The backward pass of bilinear upsampling adds with atomics."""
    torch.manual_seed(0)
    return UNet(), (torch.randn(2, 3, 16, 16),)


def in_eval_mode(make):
    model, args = make()
    return model.eval(), args


def transformer_in_eval_mode():
    return in_eval_mode(transformer)


def lstm_in_eval_mode():
    return in_eval_mode(lstm)


def unet_in_eval_mode():
    return in_eval_mode(unet)
