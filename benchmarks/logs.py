"""What the log costs: a million ops beside the last release, and programs with many graphs or replays."""

import os
import subprocess
import sys
import tempfile
from operator import itemgetter
from pathlib import Path

from measure import has_gpu, measure, measure_graphstep

ROOT = Path(__file__).parents[1]
RELEASE = "690b26f"
MANY_OPS = f"{ROOT}/benchmarks/scale.py:many_ops"

PROGRAM = """
import resource, sys, time, torch
width, count, replays = map(int, sys.argv[2:])
torch.set_grad_enabled(False)
model, graphs = torch.nn.Sequential(*[torch.nn.Linear(width, width) for _ in range(3)]).cuda(), {}
began = time.process_time()
for batch in range(1, count + 1):
    # The first capture makes PyTorch import a second's worth of modules.
    warm = time.process_time() if batch == 2 else began if batch == 1 else warm
    x, graph = torch.randn(batch, width, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = model(x)
    graphs[batch] = graph, x, y
captured = time.process_time()
def step():
    x.normal_()
    graph.replay()
    return y
for _ in range(replays):
    result = step()
with open(sys.argv[1], "w") as file:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(captured - began, time.process_time() - captured, 1024 * peak, captured - warm, file=file)
"""

# A whole step of a small transformer, with the eager work that a training loop has between replays.
TRAINING_LOOP = """
import sys, time, torch
torch.manual_seed(0)
width = int(sys.argv[2])
layers = [torch.nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True) for _ in range(2)]
model = torch.nn.Sequential(torch.nn.Embedding(256, width), *layers, torch.nn.Linear(width, 256)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), torch.tensor(1e-3, device="cuda"), capturable=True)
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 1000)
batches, tokens = torch.randint(256, (1000, 4, 16)).pin_memory(), torch.zeros(4, 16, dtype=torch.long).cuda()
def step():
    loss = torch.nn.functional.cross_entropy(model(tokens)[:, :-1].flatten(0, 1), tokens[:, 1:].flatten())
    loss.backward()
    optimizer.step()
    return loss.detach()
side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    step()
optimizer.zero_grad()
began = time.perf_counter()
with torch.cuda.graph(graph):
    loss = step()
captured, losses = time.perf_counter(), []
for batch in batches:
    tokens.copy_(batch, non_blocking=True)
    graph.replay()
    scheduler.step()
    losses.append(loss.item())
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - captured, captured - began, file=file)
"""


def build_release(peers: Path) -> Path:
    folder = peers / f"graphstep-{RELEASE}"
    if not folder.is_dir():
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    for words in (
        ["--preset", "dev", "-DGRAPHSTEP_WINDOW=OFF", "-DGRAPHSTEP_TESTS=OFF"],
        ["--build", "build/dev", "--target", "product"],
    ):
        subprocess.run(["cmake", *words], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder / "build/dev/bin/graphstep"


def report_million_ops(release: Path, folder: Path) -> None:
    # The release needs the Python that it was built for.
    check = ["check", MANY_OPS, "--python", f"{os.environ['GRAPHSTEP_DEV_PREFIX']}/bin/python", "-o"]
    small, large, earlier = folder / "small.gstep", folder / "large.gstep", folder / "earlier.gstep"
    measure_graphstep(*check, small, SIZE="10000")
    seconds, peak = measure_graphstep(*check, large, SIZE="1000000")
    earlier_seconds, earlier_peak = measure(release, *check, earlier, SIZE="1000000", PYTHONPATH="")
    print(f"\nA million ops, beside {RELEASE}")
    ratio, size, earlier_size = seconds / earlier_seconds, large.stat().st_size, earlier.stat().st_size
    print(f"  check takes {seconds:.0f} s against {earlier_seconds:.0f} s: {ratio:.2f}x (target 0.33x)")
    print(f"  it needs {peak / 1e9:.2f} GB against {earlier_peak / 1e9:.2f} GB (target 1.5 GB)")
    print(f"  its file has {size / 1e6:.0f} MB against {earlier_size / 1e6:.0f} MB (target 200 MB)")
    few, many = (min(measure_graphstep("info", file) for _ in range(5)) for file in (small, large))
    print(f"  info takes {many[0] / few[0]:.1f}x the time of 10,000 ops (target 3x)")
    print(f"  it needs {many[1] / 1e6:.0f} MB (target 300 MB)")
    peak = 1024 * int(subprocess.check_output(["first_picture_benchmark", large], stderr=subprocess.DEVNULL))
    print(f"  the window's first picture takes {peak / 1e6:.0f} MB (target 1,000 MB)")


def run_program(width: int, graphs: int, replays: int) -> list[float]:
    """The processor's seconds for the captures and for the replays, peak memory, the seconds without the
    first capture, and the bytes written."""
    with tempfile.TemporaryDirectory() as folder:
        program, figures, output = Path(folder, "program.py"), Path(folder, "figures"), Path(folder, "run")
        program.write_text(PROGRAM)
        measure_graphstep(
            "run", "-o", output, "--", sys.executable, program, figures, *map(str, (width, graphs, replays))
        )
        return [
            *map(float, figures.read_text().split()),
            sum(file.stat().st_size for file in output.iterdir()),
        ]


def report_programs() -> None:
    print("\nPrograms under graphstep run")
    few, many = (min(run_program(8, graphs, 0) for _ in range(3)) for graphs in (10, 100))
    print(f"  100 graphs take {many[0] / few[0]:.1f}x the time of 10 (target 11x)")
    print(f"  each after the first takes {many[3] / 99 * 1000:.1f} ms against {few[3] / 9 * 1000:.1f} ms")
    short, long = (
        min((run_program(8, 1, count) for _ in range(3)), key=itemgetter(1)) for count in (10_000, 100_000)
    )
    print(f"  100,000 replays take {long[1] / short[1]:.1f}x the time of 10,000 (target 11x)")
    print(f"  that is {long[1] * 10:.0f} µs and {long[4] / 100_000:.0f} bytes of log for each")
    print(f"  they need {long[2] / short[2]:.2f}x the memory (target: level)")
    width = 6500
    written = run_program(width, 4, 0)[4] / (12 * width**2)
    print(f"  4 graphs of one model write {written:.2f}x the size of its weights")


def time_training_loop(width: int, is_watched: bool) -> list[float]:
    """The seconds for the loop, and for the capture. More threads slow small ops, which would flatter."""
    with tempfile.TemporaryDirectory() as folder:
        program, figures = Path(folder, "program.py"), Path(folder, "figures")
        program.write_text(TRAINING_LOOP)
        watched = ["graphstep", "run", "-o", f"{folder}/run", "--", sys.executable]
        python = watched if is_watched else [sys.executable if has_gpu() else "virtual-gpu-python"]
        subprocess.run(
            [*python, program, figures, str(width)],
            check=True,
            capture_output=True,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
        return [*map(float, figures.read_text().split())]


def report_training_loop() -> None:
    print("\nA training loop of 1,000 replays under graphstep run, beside the same device unwatched")
    for width in (16, 128):
        pairs = [[time_training_loop(width, is_watched) for is_watched in (False, True)] for _ in range(3)]
        plain, watched = map(min, zip(*pairs, strict=True))
        ratio = watched[0] / plain[0]
        print(f"  width {width}: {watched[0]:.1f} s against {plain[0]:.1f} s: {ratio:.2f}x (target 1.3x)")
        print(f"  with its capture, {sum(watched) / sum(plain):.2f}x")


def report(peers: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report_million_ops(build_release(peers), Path(folder))
    report_programs()
    report_training_loop()
