"""This process's place in a job."""

import json
import socket
from typing import Any

import torch.distributed as dist

from graphstep import _native

# "supplied" or "imitated" once graphstep has stood in for a launcher.
stand_in = ""
rank_log: _native.RankLogWriter | None = None
# For the engine: the groups for which the program has asked for NCCL, whatever stands in for it.
nccl_groups: set[str] = set()
_latest: dict[str, Any] = {}


def current() -> dict[str, Any]:
    """The fields of the engine's `Membership`. They outlast the group."""
    global _latest
    if dist.is_available() and dist.is_initialized():
        backend = str(dist.get_backend())
        _latest = {
            "peers": "imitated" if backend == "fake" else stand_in or "real",
            "rank": dist.get_rank(),
            "world_size": dist.get_world_size(),
            "backend": backend,
            "node": socket.gethostname(),
        }
    return _latest or {"peers": stand_in or "none"}


def as_json() -> str:
    return json.dumps(current())


def watch_collectives() -> None:
    _native.watch_collectives(stand_in == "imitated", rank_log)
