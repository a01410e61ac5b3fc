"""Real jobs of two gloo ranks on loopback, under PyTorch's own launchers."""

import json
import os
import socket
import sys
import textwrap
from pathlib import Path

from commands import PRELUDE

HEADER = (
    PRELUDE
    + """import os, signal, sys, time
import torch.distributed as dist
import torch.multiprocessing as mp
from torch.nn.parallel import DistributedDataParallel
"""
)
# Defines what `work(rank)` needs, and starts it in the way that the first argument names.
FOOTER = """
def main(**rendezvous):
    dist.init_process_group(globals().get("BACKEND", "gloo"), **rendezvous)
    work(dist.get_rank())
    dist.destroy_process_group()

def spawned(rank):
    main(rank=rank, world_size=2, init_method=f"file://{os.path.abspath(sys.argv[2])}")

if __name__ == "__main__" and sys.argv[1] in ("spawn", "fork"):
    mp.start_processes(spawned, nprocs=2, start_method=sys.argv[1])
elif __name__ == "__main__":
    main()
"""
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo"}


def free_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return str(unused.getsockname()[1])


def torchrun(*options):
    port = ("--master-port", free_port()) if "--master-port" not in options else ()
    launcher = [sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1"]
    return [*launcher, *port, *options, "job.py", "env"]


def job_command(launcher):
    if launcher == "torchrun":
        return torchrun("--nproc-per-node", "2")
    return [sys.executable, "job.py", launcher, f"store-{free_port()}"]


def write_job(here, source):
    here.write(textwrap.dedent(source) + FOOTER, "job.py", prelude=HEADER)


def run_job(here, source, launcher, *options, status):
    """Returns the report, and how the command went."""
    write_job(here, source)
    arguments = ("run", "-o", "out", *options, "--", *job_command(launcher))
    done = here.run(*arguments, status=status, env=os.environ | LOOPBACK)
    report = json.loads((here / "out/report.json").read_text())
    report["captures"].sort(key=lambda capture: capture["rank"])
    return report, done


def line_of(here, text):
    [line] = [n for n, line in enumerate((here / "job.py").read_text().splitlines(), 1) if text in line]
    return line


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process.name] if Path(os.readlink(process / "cwd")) == folder else []
        except OSError:
            continue
    return found
