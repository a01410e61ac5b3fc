"""The comparison with torch.cuda.graph, so that it is in working order when a GPU comes to hand."""

import json
import subprocess
import sys

from commands import ROOT


def test_the_comparison_tells_verdicts_apart_and_times_all_four(here, fake_only, device):
    cases = [
        ROOT / f"tests/cases/{name}.py" for name in ("dropout_and_device_noise", "scheduled_learning_rate")
    ]
    command = [sys.executable, ROOT / "benchmarks/gpu/compare.py", here.folder, "--python", device.python]
    command += ["--cases", *cases, "--models", f"{ROOT}/sample_models/branchy_cnn.py:make"]
    subprocess.run(command, env=device.environment, check=True)
    report = json.loads((here / "comparison.json").read_text())
    assert [(row["predicted"], row["on_gpu"], row["real"]) for row in report["verdicts"]] == [
        ("replayable",) * 3,
        ("not-replayable",) * 3,
    ]
    assert {"eager", "torch_graph", "one_stream", "multi_stream"} <= set(report["speed"][0])
    assert (here / "sample.gstep").is_file()
