"""Importing traces: a public one beside its peers, and generated ones up to 1 GB."""

import gzip
import json
import logging
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import measure_graphstep

PUBLIC_TRACE = Path(__file__).resolve().parents[2] / "shared/traces/kineto/diff_control.json.gz"
ROUNDS = 7
KERNEL = "void at::native::vectorized_elementwise_kernel<4, at::native::Functor{}<float> >(int, float*)"


def run_quietly(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def seconds_of(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def report_peers(folder: Path) -> None:
    from hta.trace_analysis import TraceAnalysis

    logging.disable(logging.WARNING)

    def load_json() -> None:
        with gzip.open(PUBLIC_TRACE) as file:
            json.load(file)

    def load_unpacked_json() -> None:
        with unpacked.open() as file:
            json.load(file)

    unpacked = folder / "unpacked.json"
    unpacked.write_bytes(gzip.decompress(PUBLIC_TRACE.read_bytes()))
    loaders: dict[str, Callable[[], object]] = {
        "graphstep info": lambda: run_quietly("graphstep", "info", PUBLIC_TRACE),
        "json.load": load_json,
        "json.load, unpacked before": load_unpacked_json,
        "HolisticTraceAnalysis": lambda: TraceAnalysis({3: PUBLIC_TRACE.name}, str(PUBLIC_TRACE.parent)),
    }
    rounds = [[seconds_of(load) for load in loaders.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print(f"\nLoading {PUBLIC_TRACE.name}, over graphstep info")
    for name, median in zip(loaders, medians, strict=True):
        print(f"  {name:28} {median / medians[0]:5.1f}x  ({1000 * median:.0f} ms)")


def profiler_events(step: int) -> str:
    """An op, its launch and its kernel, as PyTorch's profiler writes them."""
    ts = 1_700_000_000_000_000 + 20 * step
    return (
        f'{{"ph": "X", "cat": "cpu_op", "name": "aten::op{step % 50}", "pid": 9, "tid": 9, "ts": {ts}.125, '
        f'"dur": 12.5, "args": {{"External id": {step}, "Input Dims": [[{step % 64}, 512]]}}}},\n'
        f'{{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 9, "tid": 9, '
        f'"ts": {ts + 2}, "dur": 5, "args": {{"External id": {step}, "correlation": {step + 1}}}}},\n'
        f'{{"ph": "X", "cat": "kernel", "name": "{KERNEL.format(step % 50)}", "pid": 0, "tid": {step % 4}, '
        f'"ts": {ts + 9}, "dur": {5 + step % 23}, "args": {{"device": 0, "stream": {step % 4}, '
        f'"correlation": {step + 1}, "grid": [{step % 7}, 1, 1], "block": [128, 1, 1]}}}},\n'
        f'{{"ph": "f", "id": {step + 1}, "pid": 0, "tid": {step % 4}, "ts": {ts + 9}, '
        '"cat": "ac2g", "name": "ac2g"},\n'
    )


def bare_event(step: int, name: int) -> str:
    """Nearly as short as an event can be, so that a gigabyte holds the most slices."""
    return f'{{"ph":"X","name":"f{name}","pid":1,"tid":{step % 8},"ts":{3 * step},"dur":{2 + step % 19}}},'


def generate(path: Path, events: Callable[[int], str], size: int) -> None:
    def batches() -> Iterator[str]:
        for first in range(0, size, 10_000):
            yield "".join(map(events, range(first, first + 10_000)))

    with path.open("w") as file:
        file.write("[")
        for batch in batches():
            if file.tell() >= size:
                break
            file.write(batch)


def report_growth(folder: Path) -> None:
    print("\nOpening a generated trace with its arguments, as the window does")
    kinds: dict[str, Callable[[int], str]] = {
        "a profiler's events": profiler_events,
        "bare events": lambda step: bare_event(step, step % 50),
        "distinct names": lambda step: bare_event(step, step),
    }
    for name, events in kinds.items():
        rates = []
        for size in (100_000_000, 1_000_000_000):
            generate(folder / "trace.json", events, size)
            export = ("export", folder / "trace.json", "--view", "timeline", "-o", folder / "out.csv")
            seconds, peak = min(measure_graphstep(*export, "--range", "0:1us") for _ in range(2))
            rates.append(seconds / size)
            share = peak / os.path.getsize(folder / "trace.json")
            print(
                f"  {name:20} {size / 1e9:4.1f} GB  {seconds:5.1f} s, {rates[-1] / rates[0]:.2f}x the time "
                f"a byte of the smaller; peak memory {share:.2f}x the file"
            )


def report() -> None:
    with tempfile.TemporaryDirectory() as folder:
        if PUBLIC_TRACE.exists():
            report_peers(Path(folder))
        else:
            print(f"\n{PUBLIC_TRACE} is absent, so the comparison with peers is left out")
        report_growth(Path(folder))
