"""scripts/gpu_host, rehearsed on the virtual GPU, and the ground truth that real GPUs have given."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import pytest
import torch
from commands import ROOT
from gpu_host import results
from gpu_host.pool import Job, Pool, Worker
from gpu_host.results import SavedResults, StepResults

VIRTUAL_PYTHON = shutil.which("virtual-gpu-python")
needs_stand_in = pytest.mark.skipif(
    not (VIRTUAL_PYTHON and torch.version.cuda), reason="it needs the stand-in runtime"
)
STORED = sorted((ROOT / "tests/ground_truth").glob("*/"))


def environment():
    return os.environ | {
        "PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join([str(ROOT / "scripts"), os.environ.get("PYTHONPATH", "")]),
    }


def host_command(*arguments, root=ROOT):
    return [root / "scripts/cuda/on_gpu_host.sh", *map(str, arguments), "--python", VIRTUAL_PYTHON]


def on_host(*arguments, root=ROOT):
    return subprocess.run(
        host_command(*arguments, root=root), env=environment(), capture_output=True, text=True
    )


def compare(*arguments):
    command = [sys.executable, "-m", "gpu_host.compare", *map(str, arguments)]
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


@needs_stand_in
@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_ground_truth_agrees_with_the_op_table_the_virtual_gpu_and_the_labels(folder):
    done = compare(folder)
    assert done.returncode == 0, done.stdout + done.stderr


CHOSEN = [
    "ops/(sin|nonzero|nn.functional.dropout)/float32/0-1/",
    "ops/where/host-operand",
    "rules/(a fork with no join|pinning on another thread)",
    "recoveries/with_item",
    "cases/(scheduled_learning_rate|dropout_and_device_noise)",
    "programs/(waits_for_capture_stream.py --fixed|loader_thread_pins_during_capture)",
    "noise/unet/float32",
]


@pytest.fixture(scope="module")
def rehearsal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rehearsal")
    done = on_host(folder, "truth", "--only", "^(" + "|".join(CHOSEN) + ")")
    assert done.returncode == 0 and done.stdout.startswith("REHEARSAL"), done.stdout + done.stderr
    return folder


def rows_of(folder, job):
    return {row["id"]: row for row in SavedResults(folder).rows(job)}


def rewritten(source, folder, change):
    """A copy of the rehearsal that claims to be from a real GPU, with `change(job, row)` applied."""
    with (
        zipfile.ZipFile(source / "rehearsal-truth.zip") as old,
        zipfile.ZipFile(folder / "truth.zip", "w") as new,
    ):
        new.writestr("step.json", old.read("step.json").replace(b'"rehearsal": true', b'"rehearsal": false'))
        for name in set(old.namelist()) - {"step.json"}:
            rows = results.parse_rows(old.read(name).decode())
            for row in rows:
                change(name.removesuffix(".jsonl"), row)
            new.writestr(name, "".join(json.dumps(row) + "\n" for row in rows))


@needs_stand_in
class TestRehearsal:
    def test_it_measures_what_pytorch_does(self, rehearsal):
        ops = rows_of(rehearsal, "ops")
        sine, nonzero = ops["sin/float32/0-1/0 backward"], ops["nonzero/float32/0-1/0"]
        assert (sine["syncs"], sine["captures"], sine["replay_distance"], sine["spread"]) == (
            False,
            True,
            0,
            0,
        )
        assert [call["op"] for call in sine["calls"]] == ["aten::sin", "aten::cos", "aten::mul.Tensor"]
        assert (nonzero["syncs"], nonzero["captures"], nonzero["code"]) == (True, False, 900)
        assert ops["nn.functional.dropout/float32/0-1/0"]["replay_distance"] == 0

        rules = rows_of(rehearsal, "rules")
        assert [call["code"] for call in rules["a fork with no join"]["calls"] if call["code"]] == [904]
        modes = ("global", "thread_local", "relaxed")
        assert [
            rules[f"pinning on another thread in {mode} mode"]["calls"][-1]["code"] for mode in modes
        ] == [901, 0, 0]
        assert rows_of(rehearsal, "recoveries")["with_item"]["capture"]["code"] == 900
        assert {name: row["verdict"] for name, row in rows_of(rehearsal, "cases").items()} == {
            "dropout_and_device_noise": "replayable",
            "scheduled_learning_rate": "not-replayable",
        }
        programs = rows_of(rehearsal, "programs")
        assert [
            programs[f"loader_thread_pins_during_capture.py{form}"]["outcome"] for form in ("", " --fixed")
        ] == ["raises", "right"]
        bias = rows_of(rehearsal, "noise")["unet/float32"]["gradients"]["down.0.0.bias"]
        assert len(bias["differences"]) == 9 and max(bias["differences"]) > bias["scale"] / 100

    def test_it_is_marked_and_never_stored(self, rehearsal):
        assert [file.name for file in rehearsal.iterdir()] == ["rehearsal-truth.zip"]
        done = compare(rehearsal, "--store")
        assert done.returncode == 2 and "never stored" in done.stderr
        assert sorted((ROOT / "tests/ground_truth").glob("*/")) == STORED

    def test_the_comparison_lists_each_kind_of_disagreement(self, rehearsal, tmp_path):
        def change(job, row):
            if row["id"] == "sin/float32/0-1/0":
                row.update(captures=False, capture_error="it broke")
            elif row["id"] == "sin/float32/0-1/0 backward":
                row.update(replay_distance=0.5)
            elif row["id"] == "nonzero/float32/0-1/0":
                row.update(captures=True, replay_distance=0)
            elif row["id"].startswith("where"):
                row.update(eager_error="it is refused")
            elif row["id"] == "a fork with no join":
                row["calls"][-1]["code"] = 901
            elif job == "recoveries":
                row["capture"]["code"] = 905
            elif row["id"] == "dropout_and_device_noise":
                row["verdict"] = "not-replayable"
            elif row["id"] == "waits_for_capture_stream.py --fixed":
                row["outcome"] = "wrong"

        rewritten(rehearsal, tmp_path, change)
        (tmp_path / "explained.json").write_text(json.dumps({"cases/*": "it is known"}))
        done = compare(tmp_path)
        listed = dict(
            line.strip().split(": ", 1) for line in done.stdout.splitlines()[2:] if line.startswith("  ")
        )
        assert listed.keys() == {
            "ops/sin/float32/0-1/0",
            "ops/sin/float32/0-1/0 backward",
            "ops/nonzero/float32/0-1/0",
            "rules/a fork with no join",
            "recoveries/with_item",
            "cases/dropout_and_device_noise",
            "programs/waits_for_capture_stream.py --fixed",
        }, done.stdout + done.stderr
        assert listed["ops/sin/float32/0-1/0"].startswith("missed")
        assert listed["ops/nonzero/float32/0-1/0"].startswith("false alarm")
        assert done.returncode == 1 and done.stdout.endswith("without an explanation: 6\n")


@needs_stand_in
def test_a_killed_command_leaves_results_that_the_next_goes_on_from(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    archive = first / "rehearsal-truth.zip"
    with subprocess.Popen(host_command(first, "truth", "--only", "^rules/"), env=environment()) as command:
        while not (archive.exists() and SavedResults(first).rows("rules")):
            assert command.poll() is None
            time.sleep(0.2)
        command.send_signal(signal.SIGKILL)
    assert SavedResults(first).manifests[0]["state"] == "running"
    before = SavedResults(first).rows("rules")
    on_host(second, "truth", "--only", "^rules/(a plain|freeing)", "--earlier", archive)
    after = SavedResults(second).rows("rules")
    assert after[: len(before)] == before and "freeing" in rows_of(second, "rules")
    assert len(after) == len(rows_of(second, "rules"))


@needs_stand_in
def test_a_failed_build_and_a_time_limit_cost_only_their_own_steps(tmp_path):
    root, output = tmp_path / "bundle", tmp_path / "out"
    for folder in ("scripts", "python"):
        shutil.copytree(ROOT / folder, root / folder)
    done = on_host(output, "build", "product", "truth:1", root=root)
    steps = {step["step"]: step for step in SavedResults(output).manifests}
    assert done.returncode == 1 and steps["truth"]["state"] == "out of time"
    assert "the build failed" in rows_of(output, "build")["product"]["error"]
    assert "no built product" in steps["product"]["skipped"]["tests"]


def test_without_a_gpu_or_with_a_wrong_step_nothing_is_run(tmp_path):
    command = [ROOT / "scripts/cuda/on_gpu_host.sh", tmp_path]
    for more, problem in (([], "cannot use a GPU"), (["truth:soon"], "the steps are truth, build")):
        done = subprocess.run(
            [*command, *more], env=os.environ | {"PYTHON": sys.executable}, capture_output=True, text=True
        )
        assert done.returncode == 2 and problem in done.stderr and not list(tmp_path.iterdir())


MISHAPS = """
import os, time, torch

def tasks():
    return ["series/", "plain"]

def poison():
    torch.ones(2, device="cuda").index_select(0, torch.tensor([5], device="cuda")).cpu()

def measure(task):
    ops = {"crash": os.abort, "hang": lambda: time.sleep(1000), "raise": lambda: 1 / 0, "poison": poison}
    ops["fine"] = lambda: {"sum": torch.ones(2, device="cuda").sum().item()}
    return ops["fine"]() if task == "plain" else ((task + name, op) for name, op in ops.items())
"""


@needs_stand_in
def test_a_task_goes_on_after_a_crash_a_hang_and_a_poisoned_context(tmp_path):
    step = StepResults("step", {"rehearsal": True}, tmp_path, tmp_path)
    (step.folder / "mishaps.py").write_text(MISHAPS)
    job = Job("job", "mishaps:tasks", "mishaps:measure", row_timeout_s=20, fresh_process=False)
    Pool(step, lambda job: Worker(VIRTUAL_PYTHON, environment(), step.folder), 1).run([job], bool)
    rows = {row["id"].removeprefix("series/"): row for row in step.rows("job")}
    assert list(rows) == ["crash", "hang", "raise", "poison", "fine", "plain"]
    texts = {
        "crash": "status -6",
        "hang": "within 20 s",
        "raise": "ZeroDivision",
        "poison": "device-side assert",
    }
    assert all(text in rows[name]["error"] for name, text in texts.items()), rows
    assert rows["fine"]["sum"] == rows["plain"]["sum"] == 2


def test_an_archive_stays_under_the_limit_and_says_what_it_lacks(tmp_path):
    step = StepResults("step", {"rehearsal": False, "gpu": "", "torch": ""}, tmp_path, tmp_path)
    step.append("job", {"id": "kept"})
    for name, mebibytes in (("small.bin", 6), ("large.bin", 10)):
        (step.folder / name).write_bytes(os.urandom(mebibytes << 20))
    step.pack()
    saved = SavedResults(tmp_path)
    assert step.archive.stat().st_size < 16 << 20
    assert (saved.rows("job"), saved.manifests[0]["left_out"]) == ([{"id": "kept"}], ["large.bin"])
