"""How time and memory grow when the job is ten times as large, in ops and in weights."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from measure import measure_graphstep
from torch import Tensor, nn

OPS = (100, 100_000, 1_000_000)
GIGABYTES = (0.0, 0.5, 5.0)
LAYER_WIDTH = 2048
Target = tuple[Callable[[Tensor], Tensor], tuple[Tensor]]


def many_ops() -> Target:
    """Calls of a small module, four ops each."""

    class Cell(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.weight = nn.Parameter(torch.randn(8, 8) / 8)

        def forward(self, x: Tensor) -> Tensor:
            return (x @ self.weight).tanh() + x.sin()

    return nn.Sequential(*[Cell()] * (int(os.environ["SIZE"]) // 4)).eval(), (torch.randn(2, 8),)


def many_weights() -> Target:
    layers = round(float(os.environ["SIZE"]) * 1e9 / (4 * LAYER_WIDTH**2))
    model = nn.Sequential(nn.Tanh(), *(nn.Linear(LAYER_WIDTH, LAYER_WIDTH) for _ in range(layers)))
    return model.eval(), (torch.randn(1, LAYER_WIDTH),)


def bytes_read(command: list[str]) -> int:
    """A shell's count includes that of the children it has waited for."""
    counts = subprocess.check_output(["sh", "-c", '"$@" >/dev/null; cat /proc/$$/io', "sh", *command])
    return int(counts.split()[1])


def report_growth(target: str, sizes: tuple[float, ...], unit: str, file: Path) -> None:
    commands = {
        "check": ["check", f"{__file__}:{target}", "-o", str(file)],
        "info": ["info", str(file)],
        "replay": ["replay", str(file), "--save", str(file.with_suffix(".safetensors"))],
        "graph": ["export", str(file), "--view", "graph", "-o", str(file.with_suffix(".svg"))],
    }
    results: dict[str, list[tuple[float, int]]] = {name: [] for name in commands}
    for size in sizes:
        for name, words in commands.items():
            results[name].append(measure_graphstep(*words, SIZE=str(size)))
    print(f"\n{sizes[2]:,} {unit} over {sizes[1]:,}, beyond start-up (target 10x)")
    for name, (base, small, large) in results.items():
        time, memory = ((large[index] - base[index]) / (small[index] - base[index]) for index in (0, 1))
        whole = f"{large[0]:6.1f} s {large[1] / 1e6:6.0f} MB"
        if small[0] < 2 * base[0] and small[1] < 2 * base[1] and large[1] < 2 * base[1]:
            print(f"  {name:7}{whole}  hardly more than start-up")
        else:
            print(f"  {name:7}{whole}  {time:4.1f}x the time, {memory:4.1f}x the memory")
    read = bytes_read(["graphstep", *commands["info"]])
    print(f"  info reads {read / 1e6:,.1f} MB of the file's {file.stat().st_size / 1e6:,.0f} MB")
    sys.stdout.flush()


def report() -> None:
    with tempfile.TemporaryDirectory() as folder:
        report_growth("many_ops", OPS, "ops", Path(folder) / "ops.gstep")
        report_growth("many_weights", GIGABYTES, "GB of weights", Path(folder) / "weights.gstep")
