"""`SyncBatchNorm` out of plain ops, since PyTorch has its kernels for GPUs only."""

from typing import Any

import torch
import torch.distributed as dist

from graphstep._patches import Replacements


class _Summed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, own: torch.Tensor, group: Any) -> torch.Tensor:
        ctx.group = group
        dist.all_reduce(total := own.clone(), group=group)
        return total

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _Summed.apply(gradients[0], ctx.group), None  # type: ignore[no-untyped-call]


def _normalise(norm: Any, batch: torch.Tensor) -> torch.Tensor:
    values = batch.movedim(1, -1).to(torch.promote_types(batch.dtype, torch.float32))
    rows = values.flatten(0, -2)
    summed: Any = _Summed.apply
    totals = summed(torch.cat([rows.sum(0), rows.new_full([1], len(rows))]), norm.process_group)
    count = totals[-1].detach()
    mean = totals[:-1] / count
    variance = summed((rows - mean).square().sum(0), norm.process_group) / count
    if norm.track_running_stats:
        with torch.no_grad():
            norm.num_batches_tracked += 1
            weight = 1 / norm.num_batches_tracked.item() if norm.momentum is None else norm.momentum
            norm.running_mean += weight * (mean - norm.running_mean)
            norm.running_var += weight * (variance * count / (count - 1) - norm.running_var)
    result: torch.Tensor = (values - mean) * (variance + norm.eps).rsqrt()
    result = result if norm.weight is None else result * norm.weight
    result = result if norm.bias is None else result + norm.bias
    return result.movedim(-1, 1).to(batch.dtype).contiguous()


def allow_on_cpu(replaced: Replacements) -> None:
    original = torch.nn.SyncBatchNorm.forward

    def forward(self: Any, input: torch.Tensor) -> torch.Tensor:
        needs_kernels = self.training and dist.is_initialized() and not input.is_cuda
        return _normalise(self, input) if needs_kernels else original(self, input)

    replaced.set(torch.nn.SyncBatchNorm, "forward", forward)
    replaced.set(torch.nn.parallel.DistributedDataParallel, "_passing_sync_batchnorm_handle", lambda *_: None)
