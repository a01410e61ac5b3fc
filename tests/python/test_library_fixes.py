"""Each fix for a library is given where it belongs, at the user's line, and works on the real library."""

import json
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import graphstep
import pytest
import torch
from commands import ROOT, raised

FIXES = {
    entry["name"]: entry["fix"] for entry in json.loads((ROOT / "core/rules/library_fixes.json").read_text())
}


def test_each_fix_is_given_and_works(here):
    shutil.copy(Path(__file__).with_name("library_cases.py"), here / "test_cases.py")
    words = [sys.executable, "-m", "pytest", "-q", "--graphstep", "--graphstep-options=--no-tensors", "-rA"]
    done = subprocess.run(words, cwd=here.folder, capture_output=True, text=True)
    report = json.loads((here / "graphstep-run/report.json").read_text())
    found = defaultdict(list)
    for finding in (finding for holder in (report, *report["captures"]) for finding in holder["findings"]):
        if finding["severity"] != "note":
            found[finding["test"].partition("[")[2].rstrip("]")].append(finding)
    expected = FIXES | {"autocast-cache": "Give torch.autocast cache_enabled=False."}
    # The tests below, test_jobs.py and test_projects.py have these.
    for name in ("capturable", "cache-length", "lightning-log", "fsdp-rate-limiter", "fsdp-stream"):
        del expected[name]
    assert {name: {finding["fix"] for finding in found[f"{name}-False"]} for name in expected} == {
        name: {fix} for name, fix in expected.items()
    }
    assert {Path(finding["file"]).name for findings in found.values() for finding in findings} == {
        "test_cases.py"
    }
    assert [
        name for name in expected if f"PASSED test_cases.py::test_case[{name}-True]" not in done.stdout
    ] == []
    assert [name for name in found if name.endswith("True")] == []


@pytest.mark.parametrize(
    "name", ["Adam", "AdamW", "Adamax", "NAdam", "RAdam", "ASGD", "Adafactor", "Adagrad"]
)
def test_an_optimizer_is_told_only_of_options_that_it_has(name):
    def check(**options):
        model = torch.nn.Linear(4, 4)
        optimizer = getattr(torch.optim, name)(model.parameters(), **options)

        def step(x):
            optimizer.zero_grad()
            model(x).square().sum().backward()
            optimizer.step()

        return graphstep.check(step, (torch.randn(2, 4),))

    report = check(**{"lr_decay": 0.1} if name == "Adagrad" else {})
    [fix] = {finding.fix for finding in report.findings if finding.severity == "error"}
    if name in ("Adafactor", "Adagrad"):
        assert "step() after each replay" in fix
    else:
        assert fix == FIXES["capturable"]
        assert check(capturable=True).verdict == "replayable"


def test_a_check_of_a_librarys_model_names_the_switch(here):
    here.write("""
        import transformers
        def make():
            config = transformers.LlamaConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=2)
            model, cache = transformers.LlamaModel(config).eval(), transformers.DynamicCache()
            return lambda token: model(token, past_key_values=cache)[0], (torch.ones(1, 1).long(),)
    """)
    result = here.check()
    assert {line for _, line in raised(result)} == {9}
    assert {finding["fix"] for finding in result["findings"]} == {
        FIXES["dynamic-cache"],
        FIXES["cache-length"],
    }
    assert "transformers" in result["findings"][0]["related"][0]["file"]
    source = (here / "model.py").read_text().replace("DynamicCache()", "StaticCache(config, 32)")
    here.write(source, prelude="")
    assert raised(here.check()) == []
