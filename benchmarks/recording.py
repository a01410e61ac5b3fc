"""What recording a call costs, over the same call with nothing watching, beside other tools that record."""

import contextlib
import functools
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from graphstep import _native
from graphstep._program import Program
from torch.profiler import ProfilerActivity, profile
from torch.utils._python_dispatch import TorchDispatchMode

ZOO = Path(__file__).parents[1] / "tests/models/zoo.py"
ROUNDS = {"gpt2_narrow": 200, "resnet50": 25}
TARGETS = {"gpt2_narrow": 1.25, "resnet50": 1.02}
# Only the last is timed. As in a check, whose capture follows two warm-ups, that spares it cold caches.
CALLS_IN_A_ROW = 3
# The peers take many times longer, and their ratios need less precision.
PEER_ROUNDS = 7

Call = Callable[[], Any]


class ListOps(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.ops: list[Any] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.ops.append(func)
        return func(*args, **(kwargs or {}))


@contextlib.contextmanager
def as_in_a_capture() -> Iterator[None]:
    """Libraries run other ops when they think so, and every contender must run the same ones."""
    with torch.no_grad(), mock.patch("torch.cuda.graphs._cuda_isCurrentStreamCapturing", lambda: True):
        yield


def nanoseconds(call: Call) -> int:
    start = time.perf_counter_ns()
    call()
    return time.perf_counter_ns() - start


def time_graphstep(name: str, program: Program) -> tuple[float, int]:
    """Recorded and eager calls alternate, and the eager ones run with graphstep's wrappers taken out."""
    eager: list[int] = []

    def time_eager() -> bool:
        target = program.target
        program.patches.remove()
        with as_in_a_capture():
            for _ in range(CALLS_IN_A_ROW):
                duration = nanoseconds(lambda: target.callable(*target.args, **target.kwargs))
        eager.append(duration)
        program.patches.install()
        return len(eager) <= ROUNDS[name]

    recorded = _native.time_recorded_calls(program, f"{ZOO}:{name}", CALLS_IN_A_ROW, time_eager)
    return statistics.median(
        ours / theirs for (ours, _), theirs in zip(recorded, eager, strict=False)
    ), recorded[0][1]


def peers(program: Program) -> dict[str, Call]:
    import torchlens

    model, args, kwargs = program.target.callable, program.target.args, program.target.kwargs

    def with_mode() -> None:
        with ListOps():
            model(*args, **kwargs)

    def with_profiler() -> None:
        with profile(activities=[ProfilerActivity.CPU], record_shapes=True, with_stack=True):
            model(*args, **kwargs)

    def with_torchlens() -> None:
        torchlens.trace(
            model, list(args), kwargs, capture=torchlens.options.CaptureOptions(layers_to_save=None)
        )

    return {"TorchDispatchMode": with_mode, "torch.profiler": with_profiler, "TorchLens": with_torchlens}


def report() -> None:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    programs = {name: Program() for name in ROUNDS}
    rows: dict[str, dict[str, float]] = {"graphstep": {}}
    eager: dict[str, float] = {}
    ops: dict[str, int] = {}
    for name, program in programs.items():
        rows["graphstep"][name], ops[name] = time_graphstep(name, program)

    # TorchLens leaves its wrappers in PyTorch, so it goes last, and the eager calls first.
    with as_in_a_capture():
        for name, program in programs.items():
            target = program.target
            call = functools.partial(target.callable, *target.args, **target.kwargs)
            eager[name] = statistics.median(nanoseconds(call) for _ in range(3 * PEER_ROUNDS))
        for peer in ("TorchDispatchMode", "torch.profiler", "TorchLens"):
            for name, program in programs.items():
                calls = [nanoseconds(peers(program)[peer]) for _ in range(PEER_ROUNDS)]
                rows.setdefault(peer, {})[name] = statistics.median(calls) / eager[name]

    print(f"Recording time over eager time, PyTorch {torch.__version__}, one thread")
    print(
        f"  {'':18}"
        + "".join(f"{f'{name} ({ops[name]} ops, {eager[name] / 1e6:.1f} ms)':>36}" for name in programs)
    )
    for label, ratios in {**rows, "graphstep's target": TARGETS}.items():
        print(f"  {label:18}" + "".join(f"{ratios[name]:35.2f}x" for name in programs))
