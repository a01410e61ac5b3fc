"""What of torch.distributed takes a device's name, on a machine with no GPU."""

import inspect
from typing import Any

import torch
import torch.distributed as dist

from graphstep._patches import Replacements
from graphstep._placement import Function


def _without(*names: str) -> Any:
    def wrap(original: Function) -> Function:
        signature = inspect.signature(original)

        def call(*args: Any, **kwargs: Any) -> Any:
            given = signature.bind(*args, **kwargs).arguments
            return original(**{name: value for name, value in given.items() if name not in names})

        return call

    return wrap


def _with_cpu_at(position: int) -> Any:
    def wrap(original: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            if args[position : position + 1] == ("cuda",):
                args = (*args[:position], "cpu", *args[position + 1 :])
            if kwargs.get("device_type") == "cuda":
                kwargs["device_type"] = "cpu"
            return original(*args, **kwargs)

        return call

    return wrap


def install(replaced: Replacements) -> None:
    if not dist.is_available():
        return
    replaced.wrap(
        [
            (
                torch.nn.parallel.DistributedDataParallel,
                ["__init__"],
                _without("device_ids", "output_device"),
            ),
            (dist, ["barrier"], _without("device_ids")),
            (dist, ["init_device_mesh"], _with_cpu_at(0)),
            (dist.device_mesh, ["init_device_mesh"], _with_cpu_at(0)),
            (dist.device_mesh.DeviceMesh, ["__init__"], _with_cpu_at(1)),
        ]
    )
