"""How soon a large task graph is on screen, beside flat Graphviz; and what a second stream gains."""

import contextlib
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from measure import measure_graphstep
from torch import Tensor, nn

DOT_TIMEOUT_RATIO = 100
OPS_A_STEP = 5.24
Target = tuple[Callable[[Tensor], Tensor], tuple[Tensor]]


def tangle() -> Target:
    """A training step with no modules and no repeats to fold, and forks of every length."""
    weight = torch.randn(4, 4, requires_grad=True)

    def step(x: Tensor) -> Tensor:
        rng, recent = random.Random(0), [x @ weight]
        for _ in range(int(os.environ["STEPS"])):
            unary = rng.choice([torch.tanh, torch.sin, torch.sigmoid, torch.relu])
            binary: Callable[[Tensor, Tensor], Tensor] = rng.choice([Tensor.add, Tensor.mul])
            recent = [*recent[-7:], binary(unary(recent[-1]), rng.choice(recent))]
        return torch.autograd.grad(recent[-1].sum(), weight)[0]

    return step, (torch.randn(4, 4),)


def branchy() -> Target:
    """Six blocks of four branches, as in Inception."""
    branches = nn.ModuleList(nn.Conv2d(64, 16, size, padding="same") for size in (3, 5, 3, 5)).requires_grad_(
        False
    )

    def forward(x: Tensor) -> Tensor:
        for _ in range(6):
            x = torch.cat([branch(x).relu() for branch in branches], 1)
        return x

    return forward, (torch.randn(1, 64, 64, 64),)


def check(target: str, *arguments: str | Path, **environment: str) -> Any:
    command: list[str | Path] = ["graphstep", "check", f"{__file__}:{target}", "--json", *arguments]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def first_picture(file: Path) -> tuple[float, int]:
    """The best of three whole processes that read the file, schedule it, lay it out and paint it."""
    picture = file.with_suffix(".svg")
    return min(measure_graphstep("export", file, "--view", "graph", "-o", picture) for _ in range(3))


def flat_dot_seconds(file: Path, timeout: float) -> float:
    """Of the same tasks and dependencies, with no labels or clusters. It is stopped after `timeout`."""
    subprocess.run(
        ["graphstep", "export", file, "--view", "graph", "-o", file.with_suffix(".json")], check=True
    )
    tasks = json.loads(file.with_suffix(".json").read_text())["tasks"]
    edges = "".join(f"{dep}->{task['id']};" for task in tasks for dep in task["deps"])
    start = time.perf_counter()
    with contextlib.suppress(subprocess.TimeoutExpired):
        subprocess.run(
            ["dot", "-Tsvg"],
            input=f"digraph{{{edges}}}".encode(),
            capture_output=True,
            timeout=timeout,
            check=True,
        )
    return time.perf_counter() - start


def report_pictures(folder: Path) -> None:
    print("\nScheduling and the first picture of a graph with no modules")
    results = {}
    for size in (10, 5_000, 10_000, 100_000):
        file = folder / f"{size}.gstep"
        quickly = ["--warm-ups", "0", "--retraces", "0", "--no-timing", "--no-tensors"]
        ops = check("tangle", "-o", file, *quickly, STEPS=str(round(size / OPS_A_STEP)))["ops"]
        seconds, peak = results[size] = first_picture(file)
        print(f"  {ops:>7,} ops {seconds:5.2f} s {peak / 1e6:4.0f} MB")
    timeout = DOT_TIMEOUT_RATIO * results[5_000][0]
    flat = flat_dot_seconds(folder / "5000.gstep", timeout)
    bound = "over " if flat >= timeout else ""
    print(f"  at 5,000 ops, flat dot takes {bound}{flat / results[5_000][0]:.0f}x as long (target 50x)")
    for index, name in enumerate(["time", "memory"]):
        base, small, large = (results[size][index] for size in (10, 10_000, 100_000))
        net = (large - base) / (small - base)
        print(
            f"  ten times the ops: {large / small:.1f}x the {name}, {net:.1f}x beyond start-up (target 15x)"
        )


def report_streams() -> None:
    print("\nTwo streams over one, with one thread for each op")
    schedule = check("branchy", "--streams", "2", OMP_NUM_THREADS="1")["schedule"]
    two = schedule["measured"]["multi_stream"]
    print(f"  {two['speedup']:.2f}x measured on {two['cores']} cores (target: over 1x)")
    print(f"  {two['predicted_speedup']:.2f}x predicted")


def report() -> None:
    with tempfile.TemporaryDirectory() as folder:
        report_pictures(Path(folder))
    report_streams()
