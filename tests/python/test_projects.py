"""Programs built on other projects, each with a planted bug of another kind, and none with `--fixed`."""

import json
import sys

import pytest
from batches import without_labels
from commands import ROOT, needs_cuda_build

pytestmark = needs_cuda_build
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


def source_of(name):
    return (ROOT / f"tests/python/projects/{name}.py").read_text()


def run_job(here, source, *arguments):
    """The exit status, and the findings that are neither notes nor about what `torch.compile` skips."""
    (here / "job.py").write_text(without_labels(source))
    done = here.run("run", "--", sys.executable, *TORCHRUN * ("torchrun" in source), "job.py", *arguments)
    report = json.loads((here / "graphstep-run/report.json").read_text())
    assert report["captures"], done.stderr
    found = [finding for part in (report, *report["captures"]) for finding in part["findings"]]
    return done.returncode, [f for f in found if f["severity"] != "note" and f["rule"] != "compile-skip"]


@pytest.mark.parametrize("name", BUGS)
def test_the_planted_bug_is_found_at_its_line_and_its_fix_passes(here, name):
    source = source_of(name)
    pytest.importorskip("torch" if name.endswith("_step") else name.partition("_")[0])
    [line] = [number for number, text in enumerate(source.splitlines(), 1) if text.endswith("# blame")]
    _, found = run_job(here, source)
    assert {(f["rule"], f["file"], f["line"]) for f in found} == {(BUGS[name], str(here / "job.py"), line)}
    assert name != "lightning_module" or found[0]["message"].startswith("model.x is freed")
    assert run_job(here, source, "--fixed") == (0, [])


def test_sharded_gradients_that_are_never_zeroed_are_found(here):
    source = source_of("fsdp_step").replace("    optimizer.zero_grad()\n", "")
    assert {finding["rule"] for finding in run_job(here, source, "--fixed")[1]} == {"unzeroed-gradient"}


def test_the_advice_for_the_older_fsdp_leads_to_a_right_capture(here):
    source = source_of("fsdp_step").replace(
        "for part in model[0], model[2], model:\n    fully_shard(part)",
        "model = dist.fsdp.FullyShardedDataParallel(model, use_orig_params=True)",
    )
    for advice, old, new in (
        ("limit_all_gathers=False", "use_orig_params=True", "use_orig_params=True, limit_all_gathers=False"),
        ("stream=warm_up_stream", "torch.cuda.graph(graph)", "torch.cuda.graph(graph, stream=side)"),
    ):
        assert any(advice in finding["fix"] for finding in run_job(here, source, "--fixed")[1])
        source = source.replace(old, new)
    assert run_job(here, source, "--fixed") == (0, [])


def test_pytorchs_own_ways_to_train_in_parallel_get_no_finding(here):
    assert run_job(here, source_of("parallel_training")) == (0, [])
