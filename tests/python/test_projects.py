"""Programs built on other projects, each with a planted bug of another kind, and none with `--fixed`."""

import json
import sys

import pytest
from batches import without_labels
from commands import ROOT, needs_cuda_build

BUGS = {
    "transformers_generate": "overwritten-output",
    "transformers_trainer": "non-finite",
    "lightning_module": "dead-input",
    "tensordict_policy": "frozen-value",
    "diffusers_pipeline": "stream-race",
    "ddp_step": "unzeroed-gradient",
    "fsdp_step": "host-sync",
}
TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]


@needs_cuda_build
@pytest.mark.parametrize("name", BUGS)
def test_the_planted_bug_is_found_at_its_line_and_its_fix_passes(here, name):
    source = (ROOT / f"tests/python/projects/{name}.py").read_text()
    pytest.importorskip("torch" if name.endswith("_step") else name.partition("_")[0])
    [line] = [number for number, text in enumerate(source.splitlines(), 1) if text.endswith("# blame")]
    (here / "job.py").write_text(without_labels(source))

    def findings(*arguments):
        done = here.run("run", "--", sys.executable, *TORCHRUN * name.endswith("_step"), "job.py", *arguments)
        report = json.loads((here / "graphstep-run/report.json").read_text())
        assert report["captures"], done.stderr
        found = [finding for part in (report, *report["captures"]) for finding in part["findings"]]
        return done.returncode, [f for f in found if f["severity"] != "note" and f["rule"] != "compile-skip"]

    _, found = findings()
    assert {(f["rule"], f["file"], f["line"]) for f in found} == {(BUGS[name], str(here / "job.py"), line)}
    assert name != "lightning_module" or found[0]["message"].startswith("self.x is freed")
    assert findings("--fixed") == (0, [])
