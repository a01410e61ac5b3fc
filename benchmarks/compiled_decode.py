"""Transformers' `generate` with a static cache on the virtual GPU, which replays `torch.compile`'s graph."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from typing import Any

TOKENS, ROUNDS, TARGET = 24, 3, 5.0


def time_steps() -> None:
    """In the watched process. The model has distilgpt2's sizes and random weights."""
    import copy

    import torch
    import transformers

    torch.set_num_threads(1)
    on_cpu = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6)).eval()  # type: ignore[no-untyped-call]
    on_gpu, prompt = copy.deepcopy(on_cpu).cuda(), torch.arange(8)[None]

    def step_seconds(model: Any, **options: Any) -> list[float]:
        times = []

        def note_time(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            times.append(time.perf_counter())
            return scores

        lengths = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
        model.generate(prompt.to(model.device), logits_processor=[note_time], **lengths, **options)
        return [later - earlier for earlier, later in pairwise(times)]

    compiling = step_seconds(on_gpu, cache_implementation="static")[0]
    eager, replayed = [], []
    for _ in range(ROUNDS):
        eager += step_seconds(on_cpu)
        replayed += step_seconds(on_gpu, cache_implementation="static")
    print(json.dumps([compiling, statistics.median(eager), statistics.median(replayed)]))


def report() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = ["graphstep", "run", "--no-tensors", "-o", folder, "--", sys.executable, __file__]
        environment = os.environ | {"GRAPHSTEP_CACHE": f"{folder}/cache"}
        (cold, _, _), (warm, eager, replayed) = (
            json.loads(subprocess.run(command, env=environment, check=True, capture_output=True).stdout)
            for _ in range(2)
        )
    print("\nA decode step of distilgpt2, replayed on the virtual GPU")
    print(f"  {replayed / eager:.2f}x the CPU's eager step of {eager * 1e3:.0f} ms (the target is {TARGET}x)")
    print(f"  The first step takes {cold:.0f} s to compile, and {warm / cold:.2f}x that in a second run")


if __name__ == "__main__":
    time_steps()
