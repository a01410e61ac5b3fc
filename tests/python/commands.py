"""Running graphstep as a user does."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).parents[2]
PRELUDE = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
EXPECTATION = re.compile(r"\s*# expect: (\S+)")
GPU_ENVIRONMENT = dict(os.environ)
# Where there is a GPU it is the default device, which only the tests in gpu/ want.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
STATUS = {"replayable": 0, "not-replayable": 1, "failed": 3, "not-checked": 4}


needs_cuda_build = pytest.mark.skipif(not torch.version.cuda, reason="it needs a CUDA build of PyTorch")
needs_window = pytest.mark.skipif(not shutil.which("graphstep-window"), reason="this build draws no pictures")


def skip_if_numbers_are_assigned_directly():
    """PyTorch 2.13 stages `x[i] = 1.0` in a host tensor, which a capture does not allow. 2.16 does not."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        torch.empty(2, 2)[0, 0] = 1.0
    if "aten::copy_" not in [event.name for event in profile.events()]:
        pytest.skip("this PyTorch assigns a number without a host tensor")


def load_module(path):
    spec = importlib.util.spec_from_file_location(f"reference_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def raised(result):
    """Errors and warnings, as (rule, line)."""
    return [
        (finding["rule"], finding["line"]) for finding in result["findings"] if finding["severity"] != "note"
    ]


def assert_same_bits(actual, expected):
    torch.testing.assert_close(actual, expected.detach(), rtol=0, atol=0, equal_nan=True)


class Workspace:
    def __init__(self, folder, environment=None):
        self.folder, self.environment = folder, environment

    def __truediv__(self, name):
        return self.folder / name

    def write(self, source, name="model.py", prelude=PRELUDE):
        (self / name).write_text(prelude + textwrap.dedent(source))
        return self / name

    def run(self, *arguments, status=None, **options):
        options.setdefault("input", "")
        options.setdefault("env", self.environment)
        command = ["graphstep", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=900, **options
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def check(self, *arguments, target="model.py:make", **options):
        done = self.run("check", target, "--json", *arguments, **options)
        result = json.loads(done.stdout)
        assert done.returncode == STATUS.get(result.get("verdict")), done.stdout + done.stderr
        return result

    def replay(self, *arguments, inputs=None, capture="model.gstep"):
        if inputs is not None:
            save_file(
                {f"input.{n}": x.detach().clone().contiguous() for n, x in enumerate(inputs)},
                self / "in.safetensors",
            )
            arguments += ("--inputs", "in.safetensors")
        self.run("replay", capture, "--save", "out.safetensors", *arguments, status=0)
        return self.load("out.safetensors")

    def load(self, file):
        return {name: tensor.clone() for name, tensor in load_file(self / file).items()}

    def run_program(self, source, *options, status=None, python=sys.executable, prelude=PRELUDE, **process):
        """Returns the report, and how the command went."""
        self.write(source, "train.py", prelude)
        done = self.run("run", "-o", "out", *options, "--", python, "train.py", status=status, **process)
        return json.loads((self / "out/report.json").read_text()), done

    def run_labelled(self, source, *options, status, **process):
        """Runs a program whose faulty lines end in `# expect: RULE`; exactly those must be reported."""
        report, done = self.run_program(source, *options, status=status, **process)
        lines = enumerate((self / "train.py").read_text().splitlines(), 1)
        labels = {(match[1], number) for number, line in lines if (match := EXPECTATION.search(line))}
        found = {finding for holder in (report, *report["captures"]) for finding in raised(holder)}
        assert found == labels, done.stderr
        return report, done

    def check_labelled(self, source, *arguments, prelude=PRELUDE):
        """Checks a model whose faulty lines end in `# expect: RULE`; exactly those must be reported."""
        lines = (prelude + textwrap.dedent(source)).splitlines()
        labels = {
            n: match[1].split("|") for n, line in enumerate(lines, 1) if (match := EXPECTATION.search(line))
        }
        labels = {line: rules for line, rules in labels.items() if rules != ["replayable"]}
        self.write("\n".join(EXPECTATION.sub("", line) for line in lines), prelude="")
        if any(line.startswith("def inputs(") for line in lines):
            arguments += ("--inputs", "model.py:inputs")
        result = self.check(*arguments)
        found = raised(result)
        report = json.dumps([(f["rule"], f["line"], f["message"]) for f in result["findings"]], indent=1)
        assert sorted(line or 0 for _, line in found) == sorted(labels), report
        assert all(rule in labels[line] for rule, line in found), report
        return result
