"""What keeping replays costs a training loop, and what opening one costs."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from engine_client import Engine
from measure import has_gpu

# Its graph updates its own weights, so all of them are copied before each replay.
PROGRAM = """
import resource, sys, time, torch, torchvision
batch, size = map(int, sys.argv[1:])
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
for _ in sys.stdin:
    began = time.perf_counter()
    images.normal_()
    graph.replay()
    loss.item()
    print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, flush=True)
"""


def start_loop(folder: Path, name: str, batch: int, size: int) -> subprocess.Popen[str]:
    options = ["-o", str(folder / name), *["--keep-replays=none"] * (name == "plain")]
    command = ["graphstep", "run", *options, "--", sys.executable, "-c", PROGRAM, str(batch), str(size)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)


def step(loop: subprocess.Popen[str]) -> list[float]:
    """Its seconds, and the process's peak memory so far."""
    assert loop.stdin and loop.stdout
    print(file=loop.stdin, flush=True)
    return [*map(float, loop.stdout.readline().split())]


def time_opening(capture: Path, replay: int) -> float:
    with Engine() as engine:
        began = time.perf_counter()
        engine.ask("open", file=capture, kept_replay=replay)
        return time.perf_counter() - began


def report() -> None:
    on_gpu = has_gpu()
    print("\nResNet-18's training step as one graph, with default keeping beside --keep-replays=none")
    for batch, size, steps in ((32, 224, 400), (128, 32, 400)) if on_gpu else ((8, 224, 60), (32, 32, 200)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            with (
                start_loop(folder, "kept", batch, size) as kept,
                start_loop(folder, "plain", batch, size) as plain,
            ):
                turns = [(*step(kept), *step(plain)) for _ in range(steps)]
            cost = statistics.median(seconds / plain_seconds for seconds, _, plain_seconds, _ in turns)
            growth = turns[-1][1] / turns[steps // 4][1]
            step_ms = 1000 * statistics.median(turn[2] for turn in turns)
            print(f"  batch {batch} at {size} pixels, {step_ms:.0f} ms a step:")
            print(f"    {cost:.3f}x the time (target 1.1x); peak memory grows {growth:.3f}x (target: level)")
            capture = folder / "kept/graph-1.gstep"
            times = [(replay, time_opening(capture, replay)) for replay in (steps, 0, 0, steps) * 4]
            last, captured = (min(taken for replay, taken in times if replay == n) for n in (steps, 0))
            print(f"    opening its last replay takes {last / captured:.2f}x the capture's time (target 1x)")
