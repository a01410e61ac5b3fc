"""Three real jobs, from their first run to a right replay, with only the edits that graphstep advises."""

import re
import shlex
from pathlib import Path

import pytest
from commands import needs_cuda_build

pytestmark = needs_cuda_build

TENSOR_LR = ("a tensor lr", "lr=1e-2", 'lr=torch.tensor(1e-2, device="cuda")')


def follow_advice(here, job, rounds, *options):
    """Each round has edits, and each edit the words of the fix that asks for it. Returns the last run."""
    source = (Path(__file__).parent / "jobs" / job).read_text()
    for edits in rounds:
        report, done = here.run_program(source, *options, prelude="")
        errors = [
            one
            for holder in (report, *report["captures"])
            for one in holder["findings"]
            if one["severity"] == "error"
        ]
        assert {Path(one["file"]).name for one in errors} == {"train.py"}, done.stderr
        for advice, old, new in edits:
            assert any(advice in one["fix"] for one in errors), done.stderr
            assert old in source
            source = source.replace(old, new)
        assert all(any(advice in one["fix"] for advice, _, _ in edits) for one in errors), done.stderr
    return here.run_program(source, *options, prelude="", status=0)


def test_a_transformers_decode(here):
    edit = (
        "StaticCache(config=model.config",
        "DynamicCache()",
        "StaticCache(config=model.config, max_cache_len=16)",
    )
    report, done = follow_advice(here, "decode.py", [[edit]])
    assert done.stdout == "True\n"
    assert report["captures"][0]["target"].startswith("the graph in decode at train.py")


def test_a_ppo_update(here):
    rounds = [
        [("validate_args=False", "log_std.exp())", "log_std.exp(), validate_args=False)")],
        [("capturable=True", "lr=1e-2", "lr=1e-2, capturable=True")],
        [TENSOR_LR],
    ]
    assert follow_advice(here, "ppo.py", rounds)[1].stdout == "True\n"


def test_a_lightning_step_with_amp_and_a_scheduler(here):
    pytest.importorskip("lightning")
    _, first = here.run_program((Path(__file__).parent / "jobs/lightning_step.py").read_text(), prelude="")
    options = shlex.split(re.search(r"calls: graphstep run (--function \S+)", first.stderr)[1])
    logging = '        self.log("loss", loss)\n        return loss\n'
    moved = """        return loss
    def on_train_batch_end(self, outputs, batch, batch_idx):
        self.log("loss", outputs["loss"])
"""
    rounds = [
        [("fused=True and capturable=True", "lr=1e-2", "lr=1e-2, fused=True, capturable=True"), TENSOR_LR],
        [("on_train_batch_end", logging, moved)],
    ]
    [capture] = follow_advice(here, "lightning_step.py", rounds, *options)[0]["captures"]
    assert [run["replay"]["exact"] for run in capture["runs"][2:]] == [True] * 4
    assert "_fused_adamw_" in here.run("info", capture["file"], "--ops").stdout
