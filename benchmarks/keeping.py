"""What keeping replays costs a training loop, and what opening one costs."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from engine_client import Engine
from measure import has_gpu

# Its graph updates its own weights, so all of them are copied before each replay.
PROGRAM = """
import resource, statistics, sys, time, torch, torchvision
batch, size, replays = map(int, sys.argv[2:])
model = torchvision.models.resnet18().cuda()
optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9)
images, labels = torch.randn(batch, 3, size, size).cuda(), torch.zeros(batch, dtype=torch.long).cuda()
def step():
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    return loss.detach()
side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    step()
with torch.cuda.graph(graph):
    loss = step()
times, peaks = [], []
for _ in range(replays):
    began = time.perf_counter()
    images.normal_()
    graph.replay()
    loss.item()
    times.append(time.perf_counter() - began)
    peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
with open(sys.argv[1], "w") as file:
    print(statistics.median(times), peaks[-1] / peaks[replays // 4], file=file)
"""


def run_loop(folder: Path, keeps: bool, *sizes: int) -> list[float]:
    """The median step's seconds, and the peak memory at the end over that after a quarter of the steps."""
    program, figures = folder / "program.py", folder / "figures"
    program.write_text(PROGRAM)
    options = ["-o", str(folder / "run"), *["--keep-replays=none"] * (not keeps)]
    command = [
        "graphstep",
        "run",
        *options,
        "--",
        sys.executable,
        str(program),
        str(figures),
        *map(str, sizes),
    ]
    subprocess.run(command, check=True, capture_output=True)
    return [*map(float, figures.read_text().split())]


def time_opening(capture: Path, replay: int) -> float:
    with Engine() as engine:
        began = time.perf_counter()
        engine.ask("open", file=capture, kept_replay=replay)
        return time.perf_counter() - began


def report() -> None:
    on_gpu = has_gpu()
    print("\nResNet-18's training step as one graph, with default keeping beside --keep-replays=none")
    for sizes in ((32, 224, 400), (128, 32, 400)) if on_gpu else ((8, 224, 12), (32, 32, 40)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            pairs = [[run_loop(folder, keeps, *sizes) for keeps in (True, False)] for _ in range(2)]
            (kept, growth), (plain, _) = map(min, zip(*pairs, strict=True))
            print(
                f"  batch {sizes[0]} at {sizes[1]} pixels: {1000 * kept:.1f} ms against {1000 * plain:.1f} ms",
                end="",
            )
            print(f": {kept / plain:.3f}x (target 1.1x); memory grows {growth:.3f}x (target: level)")
            capture = folder / "run/graph-1.gstep"
            replay, captured = (min(time_opening(capture, n) for _ in range(2)) for n in (sizes[2], 0))
            print(
                f"    opening its last replay takes {replay / captured:.2f}x the time of the capture (target 1x)"
            )
