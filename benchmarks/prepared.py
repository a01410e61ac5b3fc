"""Calls through `graphstep.prepare` over eager ones, beside `torch.jit.trace` and `torch.compile`."""

import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any

import graphstep
import torch
from recording import ZOO, Call, nanoseconds
from torch.utils._pytree import tree_leaves

MODELS = """gpt2_narrow bert llama mnasnet0_5 efficientnet_b0 vit_b_32 resnet50 inception_v3 densenet201
    nasnet_large resnet50_train ssdlite faster_rcnn gpt2_generate"""
# Compiling takes from half a minute to many minutes a model.
COMPILED = ("gpt2_narrow", "bert", "llama", "mnasnet0_5", "resnet50")
SECONDS_A_MODEL = 15
FEWEST_ROUNDS = 15
LEAST_SPEEDUP = {"gpt2_narrow": 6.0}
# Against eager, and against `torch.jit.trace`.
MOST_SLOWDOWN = 1.02
# The time to prepare, over that of `torch.jit.trace`.
MOST_PREPARING = {"nasnet_large": 1.5}
GUARDED, LARGEST_GUARDS_SHARE = "gpt2_narrow", 0.05


class Flat(torch.nn.Module):
    """`torch.jit.trace` takes neither keywords nor structured results."""

    def __init__(self, model: Any, kwargs: dict[str, Any]) -> None:
        super().__init__()
        self.model, self.kwargs = model, kwargs

    def forward(self, *args: Any) -> tuple[torch.Tensor, ...]:
        leaves = tree_leaves(self.model(*args, **self.kwargs))
        return tuple(leaf for leaf in leaves if isinstance(leaf, torch.Tensor))


def guards_share(prepared: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> float:
    """Of a prepared call. The two take turns, so that the guards find the caches as a call leaves them."""
    call, guards = lambda: prepared(*args, **kwargs), prepared._guards.require_same
    return statistics.median(nanoseconds(guards) / nanoseconds(call) for _ in range(1000))


def measure(name: str) -> dict[str, Any]:
    """Seconds to prepare and speed-up by contender, and the eager call's milliseconds."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model, args, *rest = runpy.run_path(str(ZOO))[name]()
    kwargs, training = rest[0] if rest else {}, name.endswith("_train")
    torch.set_grad_enabled(training)

    def step(function: Callable[..., Any], keywords: dict[str, Any] = kwargs) -> Call:
        def train() -> None:
            model.zero_grad()
            tree_leaves(function(*args, **keywords))[0].sum().backward()

        return train if training else lambda: function(*args, **keywords)

    makers: dict[str, Callable[[], Call]] = {
        "prepare": lambda: step(graphstep.prepare(model, args, kwargs, training=training, partial=True)),
        "jit.trace": lambda: step(torch.jit.trace(Flat(model, kwargs), args, check_trace=False), {}),
    }
    if name in COMPILED:
        makers["compile"] = lambda: step(torch.compile(model))
    calls, results = {"eager": step(model)}, dict[str, Any]()
    for contender, make in makers.items():
        start = time.perf_counter()
        try:
            call = make()
            # TorchScript optimises in its first calls, and torch.compile compiles in its first.
            for _ in range(3):
                call()
        except Exception as error:
            results[contender] = {"error": type(error).__name__}
        else:
            calls[contender], results[contender] = call, {"seconds": time.perf_counter() - start}

    times: dict[str, list[int]] = {contender: [] for contender in calls}
    end = time.monotonic() + SECONDS_A_MODEL
    while time.monotonic() < end or len(times["eager"]) < FEWEST_ROUNDS:
        for contender, call in calls.items():
            # A short call is timed with its own code and data in the caches, as in a loop.
            for _ in range(3 if not times["eager"] or times["eager"][0] < 20e6 else 0):
                call()
            times[contender].append(nanoseconds(call))
    for contender in calls.keys() - {"eager"}:
        pairs = zip(times["eager"], times[contender], strict=True)
        results[contender]["speedup"] = statistics.median(eager / other for eager, other in pairs)
    if name == GUARDED:
        results["guards"] = guards_share(graphstep.prepare(model, args, kwargs), args, kwargs)
    return results | {"eager": statistics.median(times["eager"]) / 1e6}


def cell(result: dict[str, Any] | None) -> str:
    if result is None or "error" in result:
        return "not run" if result is None else str(result["error"])
    return f"{result['speedup']:.2f}x after {result['seconds']:.1f} s"


def report() -> None:
    print("\nSpeed-up over eager on one thread, and the time to prepare and make three calls")
    print(f"  {'':16} {'eager':>10}  {'prepare':22} {'jit.trace':22} {'compile':22}")
    for name in MODELS.split():
        # A process each, with nothing compiled before.
        with tempfile.TemporaryDirectory() as cache:
            variables = os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache, "OMP_NUM_THREADS": "1"}
            done = subprocess.run(
                [sys.executable, __file__, name], env=variables, capture_output=True, check=True
            )
        results = json.loads(done.stdout.splitlines()[-1])
        missed = results["prepare"].get("speedup", 0) < LEAST_SPEEDUP.get(name, 1 / MOST_SLOWDOWN)
        ours, traced = results["prepare"], results["jit.trace"]
        missed |= ours.get("speedup", 0) * MOST_SLOWDOWN < traced.get("speedup", 0)
        if name in MOST_PREPARING:
            missed |= ours["seconds"] > MOST_PREPARING[name] * traced["seconds"]
        cells = " ".join(
            f"{cell(results.get(contender)):22}" for contender in ("prepare", "jit.trace", "compile")
        )
        print(f"  {name:16} {results['eager']:7.1f} ms  {cells}{'MISSED' * missed}", flush=True)
        if share := results.get("guards"):
            print(
                f"  {'':16} its guards take {share:.1%} of a call {'MISSED' * (share > LARGEST_GUARDS_SHARE)}"
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(sys.argv[1])))
