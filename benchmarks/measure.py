"""The time and memory of a whole process."""

import os
import subprocess
import sys
from pathlib import Path

# A child's peak starts at its parent's size, so a fresh interpreter goes between.
GO_BETWEEN = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_graphstep(*arguments: str | Path, **variables: str) -> tuple[float, int]:
    return measure("graphstep", *arguments, **variables)


def measure(*words: str | Path, **variables: str) -> tuple[float, int]:
    """Its seconds, and the peak memory in bytes of its largest process."""
    command = [sys.executable, "-Sc", GO_BETWEEN, *map(str, words)]
    done = subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)
    seconds, peak = done.stdout.split()
    return float(seconds), 1024 * int(peak)


def has_gpu() -> bool:
    return subprocess.call([sys.executable, "-c", "import torch; exit(torch.cuda.device_count())"]) > 0
