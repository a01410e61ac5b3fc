"""What a step back costs, in time over a forward pass and in memory over eager PyTorch's."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from capture_format import CaptureFile
from engine_client import Engine

BUDGETS = [1_000_000_000, 250_000_000]
TIME_TARGET, WORST_TARGET = 0.05, 0.1
FORWARD_PASSES = 5


def resnet50() -> tuple[torch.nn.Module, tuple[torch.Tensor]]:
    import torchvision

    torch.manual_seed(0)
    return torchvision.models.resnet50().eval(), (torch.randn(8, 3, 224, 224),)


def memory_bytes(field: str, process: int | str = "self") -> int:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


def measure_eager() -> None:
    """Runs in a process of its own. Memory is counted from after the imports, as the engine's is."""
    import torchvision  # noqa: F401

    before = memory_bytes("VmRSS")
    model, args = resnet50()
    seconds = []
    with torch.no_grad():
        for _ in range(1 + FORWARD_PASSES):
            start = time.perf_counter()
            model(*args)
            seconds.append(time.perf_counter() - start)
    print(statistics.median(seconds[1:]), memory_bytes("VmHWM") - before)


def result_queries(file: Path) -> list[dict[str, Any]]:
    ops = CaptureFile(file).rows("ops")
    return [{"position": number + 1, "tensor": op["results"][0]["tensor"]} for number, op in enumerate(ops)]


def step_back_from_the_end(file: Path, budget: int) -> tuple[list[float], int]:
    """Each step asks for what the inspector shows: the result's figures, and a page of cells."""
    with Engine() as engine:
        before = memory_bytes("VmRSS", engine.process.pid)
        engine.open(file, budget_bytes=budget)
        seconds = []
        for query in reversed(result_queries(file)):
            start = time.perf_counter()
            engine.ask("statistics", query=query)
            engine.ask("cells", query=query, window={"rows": 100, "columns": 26})
            seconds.append(time.perf_counter() - start)
        return sorted(seconds[1:]), memory_bytes("VmHWM", engine.process.pid) - before


def report() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "resnet50.gstep"
        check = [
            "graphstep",
            "check",
            f"{__file__}:resnet50",
            "--no-timing",
            "--warm-ups",
            "0",
            "--retraces",
            "0",
            "-o",
            str(file),
        ]
        subprocess.run(check, check=True, capture_output=True)
        eager = subprocess.run([sys.executable, __file__], check=True, capture_output=True)
        forward, eager_bytes = map(float, eager.stdout.split())
        print("\nStepping back through ResNet-50 at batch 8")
        print(f"  eager takes {forward:.2f} s and {eager_bytes / 1e6:.0f} MB")
        for budget in BUDGETS:
            seconds, peak = step_back_from_the_end(file, budget)
            median, ninth, worst = (
                seconds[int(share * (len(seconds) - 1))] / forward for share in (0.5, 0.9, 1)
            )
            print(
                f"  budget {budget / 1e6:4.0f} MB: a step is {median:.1%} of a forward pass "
                f"(target {TIME_TARGET:.0%}), "
                f"9 in 10 under {ninth:.1%}, at worst {worst:.0%} (target {WORST_TARGET:.0%}); "
                f"{peak / 1e6:.0f} MB, "
                f"{peak / (eager_bytes + budget):.2f}x eager plus the budget (target 1x)"
            )


if __name__ == "__main__":
    measure_eager()
