"""Holds graphstep against torch.cuda.graph on a GPU: its verdicts on the labelled cases, and its speed."""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
ZOO = f"{ROOT}/tests/models/zoo.py"
BRANCHY = [f"{ROOT}/sample_models/branchy_cnn.py:make", f"{ZOO}:nasnet_large", f"{ZOO}:inception_v3"]
MODELS = [*BRANCHY, f"{ZOO}:resnet50", f"{ZOO}:gpt2_narrow"]
ONE_STREAM_TARGET = 1.03
MULTI_STREAM_TARGET = 1.3


def answer_of(*command: object) -> dict[str, Any]:
    """The JSON that a command prints, or else its last words as an error."""
    try:
        done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=300)
        return dict(json.loads(done.stdout))
    except subprocess.TimeoutExpired:
        return {"error": "it did not end within 300 s"}
    except ValueError:
        return {"error": f"exit status {done.returncode}: {done.stderr.strip()[-200:]}"}


def check(python: str, target: str, *options: object) -> dict[str, Any]:
    return answer_of("graphstep", "check", target, "--json", "--python", python, *options)


def torch_graph(python: str, target: str, *options: object) -> dict[str, Any]:
    return answer_of(python, Path(__file__).with_name("torch_graph.py"), target, *options)


def judge_case(python: str, case: Path) -> dict[str, Any]:
    target = f"{case}:make"
    inputs = ["--inputs", f"{case}:inputs"] if "def inputs(" in case.read_text() else []
    answers = {
        device: check(python, target, "--no-timing", "--device", device, *inputs)
        for device in ("cpu", "cuda")
    }
    real = torch_graph(python, target, *inputs)
    return {
        "case": case.stem,
        "predicted": answers["cpu"].get("verdict", answers["cpu"].get("error")),
        "on_gpu": answers["cuda"].get("verdict", answers["cuda"].get("error")),
        "real": real.get("verdict", "failed"),
        "why": real.get("why", real.get("error")),
    }


def compare_verdicts(python: str, cases: list[Path]) -> list[dict[str, Any]]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        rows = list(pool.map(lambda case: judge_case(python, case), cases))
    unmoved = [row for row in rows if row["real"] == "failed" and row["predicted"] != "failed"]
    moved = [row for row in rows if row not in unmoved]
    print(f"\nVerdicts on {len(rows)} labelled cases, against torch.cuda.graph")
    for key, title in (("predicted", "Predicted on the CPU"), ("on_gpu", "Checked on the GPU")):
        wrong = [row for row in moved if row[key] != row["real"]]
        print(f"  {title}: {len(moved) - len(wrong)} of {len(moved)} agree")
        for row in wrong:
            print(f"    {row['case']}: {row[key]}, but really {row['real']}. {row['why']}")
    print(f"  Could not be moved to the GPU: {len(unmoved)}")
    for row in unmoved:
        print(f"    {row['case']}: {row['why']}")
    return rows


def time_model(python: str, target: str, sample: Path | None) -> dict[str, Any]:
    ours = check(python, target, "--device", "cuda", *(["-o", sample] if sample else []))
    peer = torch_graph(python, target, "--time", 2) if "error" not in ours else {}
    name = Path(target).name.removeprefix("zoo.py:").removesuffix(".py:make")
    measured = {
        key: time["median_ns"] for key, time in ours.get("schedule", {}).get("measured", {}).items() if time
    }
    if "one_stream" not in measured or "median_ns" not in peer:
        problem = (
            ours.get("error") or peer.get("error") or "; ".join(item["message"] for item in ours["findings"])
        )
        return {"model": name, "error": problem}
    return {"model": name, "torch_graph": peer["median_ns"], **measured, "graphs": ours["gpu"]["graphs"]}


def compare_speed(python: str, targets: list[str], sample: Path) -> list[dict[str, Any]]:
    print("\nOne call at batch 1, in ms: eager, torch.cuda.graph, and graphstep on one stream and on several")
    rows = []
    for target in targets:
        rows.append(row := time_model(python, target, sample if target == targets[0] else None))
        if "error" in row:
            print(f"  {row['model']:14} not timed: {row['error']}", flush=True)
            continue
        times = [
            f"{row[key] / 1e6:9.3f}" if key in row else f"{'-':>9}"
            for key in ("eager", "torch_graph", "one_stream", "multi_stream")
        ]
        print(f"  {row['model']:14}", *times, flush=True)
    timed = [row for row in rows if "error" not in row]
    if timed:
        ratio, name = max((row["one_stream"] / row["torch_graph"], row["model"]) for row in timed)
        met = "met" if ratio <= ONE_STREAM_TARGET else "MISSED"
        print(
            f"  One stream takes at worst {ratio:.3f}x the time ({name}); target {ONE_STREAM_TARGET}: {met}"
        )
    if gains := [
        (row["torch_graph"] / row["multi_stream"], row["model"]) for row in timed if "multi_stream" in row
    ]:
        ratio, name = max(gains)
        met = "met" if ratio >= MULTI_STREAM_TARGET else "MISSED"
        print(f"  Several are at best {ratio:.2f}x as fast ({name}); target {MULTI_STREAM_TARGET}: {met}")
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a folder for comparison.json and sample.gstep")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--cases", nargs="*", type=Path, default=sorted((ROOT / "tests/cases").glob("*.py")))
    parser.add_argument("--models", nargs="*", default=MODELS)
    arguments = parser.parse_args()
    gpu = answer_of("graphstep", "doctor", "--json", "--python", arguments.python)["gpu"]
    if not gpu["works"]:
        print(f"Nothing was compared, since there is no GPU: {gpu['detail']}.", file=sys.stderr)
        return 2
    print(f"On {gpu['detail']}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    report = {"gpu": gpu["detail"], "verdicts": compare_verdicts(arguments.python, arguments.cases)}
    # Saved twice, in case the time runs out.
    (arguments.output / "comparison.json").write_text(json.dumps(report, indent=1))
    report["speed"] = compare_speed(arguments.python, arguments.models, arguments.output / "sample.gstep")
    (arguments.output / "comparison.json").write_text(json.dumps(report, indent=1))
    return 0


if __name__ == "__main__":
    sys.exit(main())
