"""Steers PyTorch off two routes that need a real GPU, onto others that give the same results."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.cuda import nccl

_bindings: Any = torch._C

# TorchScript would fuse ops into kernels for NVRTC to compile.
_bindings._jit_override_can_fuse_on_gpu(False)


def _broadcast(tensor: Tensor, devices: Sequence[int]) -> list[Tensor]:
    return [tensor.to(device, non_blocking=True) for device in devices]


def _broadcast_out(tensor: Tensor, targets: Sequence[Tensor]) -> list[Tensor]:
    return [target.copy_(tensor, non_blocking=True) for target in targets]


def _broadcast_coalesced(tensors: Sequence[Tensor], devices: Sequence[int], size: int) -> list[list[Tensor]]:
    return [[tensor.to(device, non_blocking=True) for tensor in tensors] for device in devices]


# `DataParallel` and `torch.cuda.comm` would use NCCL between the devices of one process.
vars(_bindings).update(
    _broadcast=_broadcast, _broadcast_out=_broadcast_out, _broadcast_coalesced=_broadcast_coalesced
)
nccl.is_available = lambda tensors: False
