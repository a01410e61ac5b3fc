"""No file, finding or checkpoint is lost, and no secret is passed on."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from commands import raised

DEAD_INPUT = """
        x, graph = torch.ones(200_000, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = x * 2
        MEANWHILE
        x = torch.zeros(200_000, device="cuda")
        graph.replay()
        print("finished")
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start(here, *command):
    return subprocess.Popen(
        ["graphstep", "run", "-o", "out", "--", *command], cwd=here.folder, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "replay --until 0 --script mine.py",
        "replay --save mine.pt",
        "export --view timeline -o mine.json",
        "export --view timeline -o mine.csv",
        "export --view graph -o mine.dot",
        "export --view graph -o mine.json",
        "export --view diff -o mine.txt",
        "export --view diff -o mine.csv",
        "export --view diff -o mine.json",
        "export --view diff -o mine.html",
    ],
)
def test_an_output_replaces_only_its_own_kind(here, saved, arguments):
    command, *options = arguments.split()
    mine = here / options[-1]
    mine.write_text('{"my": "work"}\n')
    done = here.run(command, saved / "model.gstep", *options, status=2)
    assert "will not be replaced" in done.stderr and mine.read_text() == '{"my": "work"}\n'
    mine.unlink()
    for _ in range(2):
        here.run(command, saved / "model.gstep", *options, status=0)


def test_two_runs_in_one_folder_each_keep_their_report(here):
    waiting = "import os, time\nopen('began', 'w')\nwhile not os.path.exists('go'): time.sleep(0.02)"
    first = start(here, sys.executable, "-c", waiting)
    wait_for((here / "began").exists)
    here.write(DEAD_INPUT.replace("MEANWHILE", ""), "train.py")
    second = here.run("run", "-o", "out", "--", sys.executable, "train.py", status=1)
    (here / "go").touch()
    assert "listed in out/report.json" in first.communicate()[1]
    assert "listed in out/report-2.json" in second.stderr
    here.run("run", "-o", "out", "--", "true", status=0)
    reports = {file.name: json.loads(file.read_text()) for file in (here / "out").glob("*.json")}
    assert {name: report["command"][-1] for name, report in reports.items()} == {
        "report.json": "true",
        "report-1.json": waiting,
        "report-2.json": "train.py",
    }
    assert raised(reports["report-2.json"]["captures"][0])[0][0] == "dead-input"


@pytest.mark.parametrize("when", ["before the capture", "after it"])
def test_a_deleted_output_folder_does_not_end_the_program(here, when):
    delete = "__import__('shutil').rmtree('out', ignore_errors=True)"
    source = DEAD_INPUT.replace("MEANWHILE", delete if when == "after it" else "")
    report, done = here.run_program(f"        {delete}" + source, status=1)
    assert done.stdout == "finished\n" and "dead-input" in done.stderr
    assert report["ending"] == "exited with status 0"


def test_a_capture_that_the_program_deletes_at_once_is_no_error(here):
    source = """
    x, graph = torch.ones(2, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x * 2
    __import__("shutil").rmtree("out", ignore_errors=True)
    """
    here.run_labelled(source, status=0)


def test_a_full_disk_does_not_end_the_program(here):
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", here.folder]).returncode != 0:
        pytest.skip("this machine lets no user mount a small file system")
    fill = "__import__('os').system('head -c 2000000 /dev/zero > small/other')"
    here.write(DEAD_INPUT.replace("MEANWHILE", fill), "train.py")
    (here / "small").mkdir()
    script = (
        f"mount -t tmpfs -o size=300k none small; graphstep run -o small/out -- {sys.executable} train.py"
    )
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=here.folder, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "finished\n"), done.stderr
    assert all(text in done.stderr for text in ("dead-input", "not-recorded", "the report is incomplete"))


def test_a_published_capture_is_replaced_and_never_amended(here):
    keep = "while not os.path.exists('out/graph-1.gstep') or not os.path.getsize('out/graph-1.gstep'): pass"
    source = DEAD_INPUT.replace("MEANWHILE", f"{keep}\n        os.link('out/graph-1.gstep', 'first.gstep')")
    here.run_program("        import os" + source, status=1)
    verdicts = [
        json.loads(here.run("info", name, "--json").stdout)["verdict"]
        for name in ("first.gstep", "out/graph-1.gstep")
    ]
    assert verdicts == ["replayable", "not-replayable"]


SAVING = """
import signal, sys, time
def save(*_):
    time.sleep(float(sys.argv[2]))
    open("checkpoint", "w")
    sys.exit()
signal.signal(getattr(signal, sys.argv[1]), save)
open("began", "w")
time.sleep(100)
"""


@pytest.mark.parametrize(
    ("name", "seconds", "shell"),
    [
        ("SIGUSR1", 0, False),
        ("SIGUSR2", 0, False),
        ("SIGXCPU", 0, False),
        ("SIGTERM", 11, False),
        ("SIGTERM", 4, True),
    ],
)
def test_a_schedulers_signal_lets_the_program_save(here, name, seconds, shell):
    command = [sys.executable, here.write(SAVING, prelude=""), name, str(seconds)]
    process = start(here, *(["sh", "-c", '"$@"; true', "sh"] * shell), *command)
    wait_for((here / "began").exists)
    process.send_signal(getattr(signal, name))
    process.communicate(timeout=60)
    assert (process.returncode, (here / "checkpoint").exists()) == (130 if name == "SIGTERM" else 0, True)


def test_killing_graphstep_leaves_no_process(here):
    process = start(here, "sh", "-c", "(env -i setsid sh -c 'echo $$ > pid; exec sleep 100' &); sleep 100")
    wait_for(lambda: (here / "pid").exists() and (here / "pid").read_text())
    process.kill()
    process.communicate(timeout=60)
    stat = Path(f"/proc/{int((here / 'pid').read_text())}/stat")
    wait_for(lambda: not stat.exists() or stat.read_text().split()[2] == "Z")


def test_an_output_that_safetensors_cannot_hold_does_not_lose_the_others(here):
    here.write("def make(): return lambda x: (x + 1, torch.complex(x, -x)), (torch.arange(3.0).double(),)")
    here.check("--no-timing", "-o", "model.gstep")
    outputs, x = here.replay(), torch.arange(3.0).double()
    assert torch.equal(outputs["output.0"], x + 1)
    assert torch.equal(torch.view_as_complex(outputs["output.1"]), torch.complex(x, -x))


def test_a_file_without_tensors_holds_no_nearby_line_and_no_input_value(here):
    here.write("""
        BEFORE = "EXAMPLE-KEY"
        def forward(x, ids):
            first = ids[0].item()
            return x * (first + 1) + ids.tolist()[1] if first > 7e8 else x + first  # ran
        # EXAMPLE-KEY
        def make():
            return forward, (torch.randn(4), torch.tensor([923456788, 187654320]) + 1)
    """)
    assert "923456789" in json.dumps(here.check())
    here.check("--no-tensors", "-o", "share.gstep")
    stored = (here / "share.gstep").read_bytes()
    assert b"# ran" in stored
    assert [text for text in (b"EXAMPLE-KEY", b"9234567", b"1876543") if text in stored] == []


def test_secrets_in_the_command_are_masked(here):
    secret = "EXAMPLE" + "x" * 30
    private = ["--token", secret, f"--api-key={secret}", f"HF_TOKEN={secret}", f"hf_{secret}"]
    private += [f"https://me:{secret}@host/a", f"train --password {secret} -x", f"login(token='{secret}')"]
    public = ["--tokenizer", "gpt2", "--pad-token", "<pad>", "--max_tokens=5", "--use-auth", "--lr", "3"]
    script = 'echo "$@"'
    done = here.run("run", "-o", "out", "--", "sh", "-c", script, "sh", *private, *public, status=0)
    assert done.stdout.count(secret) == len(private) - 1
    text = (here / "out/report.json").read_text()
    assert secret not in text and json.loads(text)["command"][-len(public) :] == public


def test_an_imitated_rank_has_all_of_torchruns_variables(here):
    show = [sys.executable, "-c", "import os; print(*os.environ)"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--no-python", *show]
    expected = set(subprocess.run(torchrun, capture_output=True, text=True, check=True).stdout.split())
    given = here.run("run", "--world-size", "4", "--rank", "3", "--", *show, status=0).stdout.split()
    optional = {
        "TORCHELASTIC_ERROR_FILE",
        "TORCHELASTIC_SIGNALS_TO_HANDLE",
        "TORCH_NCCL_ASYNC_ERROR_HANDLING",
    }
    missing = expected - set(given) - set(os.environ) - optional
    assert {
        name for name in missing if name.startswith(("TORCHELASTIC", "MASTER")) or "RANK" in name
    } == set()
    assert {"LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE", "GROUP_WORLD_SIZE"} <= expected & set(given)
