"""graphstep's own commands and tests on the GPU. Captures are left in the current folder, as fixtures."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from gpu_host import ROOT, Row
from gpu_host.measure import cases, fixtures, programs


def _run(*command: object) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, errors="replace")


def _failure(done: "subprocess.CompletedProcess[str]") -> Row:
    return {"error": f"exit status {done.returncode}\n{done.stdout[-6000:]}{done.stderr[-2000:]}"}


def _json_of(*arguments: object) -> Row:
    done = _run("graphstep", *arguments, "--json")
    try:
        return dict(json.loads(done.stdout))
    except ValueError:
        return _failure(done)


def list_doctor() -> list[str]:
    return ["doctor"]


def run_doctor(task: str) -> Row:
    report = _json_of("doctor")
    broken = [part for part in ("gpu", "cuda_graphs", "cupti") if not report.get(part, {}).get("works")]
    return {"error": f"these do not work: {', '.join(broken)}", **report} if broken else report


def list_captures() -> list[str]:
    models = ("transformer", "lstm", "unet")
    return [
        f"{model}-{mode}{part}" for part in ("", "-bare") for mode in ("train", "infer") for model in models
    ]


def run_captures(task: str) -> Row:
    model, mode, *bare = task.split("-")
    target = f"{ROOT}/tests/models/training.py:{model}{'' if mode == 'train' else '_in_eval_mode'}"
    options = ["--train"] * (mode == "train") + ["--no-tensors"] * len(bare)
    result = _json_of("check", target, "--device", "cuda", "-o", f"{task}.gstep", *options)
    return result if result.get("verdict") == "replayable" else {"error": "it is not replayable", **result}


def _pytest(*arguments: str) -> "subprocess.CompletedProcess[str]":
    # The tests' own process needs no GPU, so in a rehearsal it has no virtual one.
    python = f"{sys.prefix}/bin/python" if "graphstep._virtual" in sys.modules else sys.executable
    return _run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", *arguments)


def list_tests() -> list[str]:
    listed = _pytest("--collect-only", f"{ROOT}/tests/python/gpu")
    if listed.returncode != 0:
        raise RuntimeError(_failure(listed)["error"])
    return [line for line in listed.stdout.splitlines() if "::" in line]


def run_tests(task: str) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        done = _pytest(f"--basetemp={folder}/tests", f"{ROOT}/{task}")
    return {"summary": done.stdout.splitlines()[-1]} if done.returncode == 0 else _failure(done)


def list_checks() -> list[str]:
    return [f"{case}/{device}" for device in ("cuda", "cpu") for case in cases.tasks()]


def run_checks(task: str) -> Row:
    case, device = task.split("/")
    inputs = ["--inputs", function] if (function := cases.inputs_of(case)) else []
    result = _json_of("check", f"{cases.file_of(case)}:make", "--no-timing", "--device", device, *inputs)
    return {key: result[key] for key in ("verdict", "findings", "gpu", "error") if key in result}


def list_runs() -> list[str]:
    return programs.tasks()


def run_runs(task: str) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        program = [os.environ["GRAPHSTEP_PYTHON"], *programs.command_of(task)]
        done = _run("graphstep", "run", "--no-emulation", "-o", folder, "--", *program)
        report = Path(folder, "report.json")
        return {"status": done.returncode, "report": json.loads(report.read_text())}


def list_node_stops() -> list[str]:
    return ["matmul_and_attention", "forked"]


def run_node_stops(task: str) -> Row:
    """Stops at every node. Only a GPU shows whether cuBLAS's and attention's kernels can be disabled."""
    capture = f"{task}.gstep"
    result = _json_of("check", f"{fixtures.GRAPHS}:{task}", "--device", "cuda", "-o", capture)
    if result.get("verdict") != "replayable":
        return {"error": "it is not replayable", **result}
    nodes = _json_of("info", capture)["gpu"]["nodes"]
    for node in nodes:
        file = f"{task}-node-{node['id']}.safetensors"
        done = _run("graphstep", "replay", capture, "--until", f"node:{node['id']}", "--save", file)
        if done.returncode != 0:
            return _failure(done)
        node["messages"] = done.stderr
    return {"nodes": nodes}
