"""The environment variables that a launcher would have set."""

import os
import socket
import sys
from collections.abc import Callable

from graphstep import _native
from graphstep._distributed.probes import is_ready_for
from graphstep._frames import owner_of

# torchpack reads MASTER_HOST.
_NAMES = (*_native.torchrun_variables(0, 1), "MASTER_HOST")
_LAUNCHERS_SIZES = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def has_launcher() -> bool:
    """Whether this process was started as one of several."""
    return any(os.environ.get(name, "1") not in ("", "0", "1") for name in _LAUNCHERS_SIZES)


def lacks_rendezvous() -> bool:
    return not all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"))


def for_rank(rank: int, world_size: int) -> dict[str, str]:
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address, port = unused.getsockname()
    meeting = {"MASTER_PORT": str(port), "MASTER_HOST": f"{address}:{port}"}
    return _native.torchrun_variables(rank, world_size) | meeting


def supply_when_missed(supply: Callable[[], None]) -> None:
    """Calls `supply` where `os.environ[name]` would raise. Code that only asks whether there is a launcher,
    with `get`, `in` or `try`, is still told that there is none."""
    plain = type(os.environ)

    def look_up(environment: "os._Environ[str]", name: str) -> str:
        try:
            return plain.__getitem__(environment, name)
        except KeyError:
            if name not in _NAMES or owner_of(sys._getframe(1).f_code.co_filename) != "user":
                raise
            if is_ready_for(KeyError):
                raise
        supply()
        return plain.__getitem__(environment, name)

    os.environ.__class__ = type(plain.__name__, (plain,), {"__getitem__": look_up})
