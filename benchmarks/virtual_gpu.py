"""What the virtual GPU costs over the CPU, under `graphstep run` with nothing recorded."""

import copy
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ZOO = Path(__file__).parents[1] / "tests/models/zoo.py"
ROUNDS = {"gpt2_narrow": 200, "resnet50": 25}
TARGETS = {"gpt2_narrow": 2.0, "resnet50": 1.1}
STARTS = 9
TIME_IMPORT = "import time; began = time.perf_counter(); import torch; print(time.perf_counter() - began)"


def time_calls() -> None:
    """In the watched process. Calls on the two devices alternate in threes, and the last of each is timed."""
    import torch
    from torch.utils._pytree import tree_map_only

    torch.set_num_threads(1)
    for name, rounds in ROUNDS.items():
        model, args, *rest = runpy.run_path(str(ZOO))[name]()
        on_cpu = model, args, dict(*rest)
        on_gpu = copy.deepcopy(model).cuda(), *tree_map_only(torch.Tensor, torch.Tensor.cuda, on_cpu[1:])
        ratios = []
        for _ in range(rounds):
            seconds = []
            for called, arguments, keywords in (on_cpu, on_gpu):
                for _ in range(3):
                    began = time.perf_counter()
                    with torch.no_grad():
                        called(*arguments, **keywords)
                seconds.append(time.perf_counter() - began)
            ratios.append(seconds[1] / seconds[0])
        print(f"  {name:14} {statistics.median(ratios):.2f}x  (the target is {TARGETS[name]}x)")


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def report() -> None:
    with tempfile.TemporaryDirectory() as folder:
        watched = ("graphstep", "run", "-o", folder)
        print("\nA call on the virtual GPU, over the same call on the CPU")
        print(output_of(*watched, "--", sys.executable, __file__), end="")
        starts = {"plain": (), "watched": (*watched, "--no-emulation", "--"), "virtual": (*watched, "--")}
        rounds = [
            {
                name: float(output_of(*start, sys.executable, "-c", TIME_IMPORT))
                for name, start in starts.items()
            }
            for _ in range(STARTS)
        ]
    plain, watching, virtual = (statistics.median(times[name] for times in rounds) for name in starts)
    print(
        f"  It adds {(virtual - watching) / plain:.1%} to `import torch` ({plain:.2f} s; the target is 10%),"
    )
    print(f"  and the rest of `graphstep run` {(watching - plain) / plain:.1%}")


if __name__ == "__main__":
    time_calls()
