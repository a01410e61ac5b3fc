"""`graphstep run` as a command: `--module`, the program's streams, bad input and interrupts."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from commands import raised

CAPTURE = """
        x = torch.ones(2, device="cuda")
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            x + 1
"""

TRAINING = """
        class Block(nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout())
            def forward(self, x):
                if not (torch.cuda.is_available() and torch.cuda.is_current_stream_capturing()):
                    assert x.isfinite().all()
                return self.layers(x) + torch.arange(4, device=x.device)
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.encoder, self.calls = nn.ModuleList([Block(), Block()]), 0
            def forward(self, x):
                self.calls += 1
                return self.encoder[1](self.encoder[0](x)) / self.calls
        torch.manual_seed(0)
        device = "cuda" if torch.cuda.is_available() and ON_GPU else "cpu"
        model, data = Net().to(device), torch.randn(40, 4).to(device)
        optimizer = torch.optim.Adam(model.parameters())
        for x in data.split(5):
            optimizer.zero_grad()
            loss = model(x).square().mean()
            loss.backward()
            optimizer.step()
            model.encoder[1].layers[1].running_var += 1
            print(loss.item().hex(), model.calls, model.encoder[1].layers[1].running_var.tolist())
"""


@pytest.mark.parametrize(
    ("name", "on_gpu", "expected"),
    [("encoder.1", True, []), ("Net", False, [("frozen-value", 19)])],
)
def test_a_modules_calls_are_checked_and_the_results_stay(here, name, on_gpu, expected):
    source = TRAINING.replace("ON_GPU", str(on_gpu))
    report, done = here.run_program(source, "--module", name, status=1 if expected else 0)
    python = "virtual-gpu-python" if on_gpu else sys.executable
    plain = subprocess.run([python, "train.py"], cwd=here.folder, capture_output=True, text=True)
    assert done.stdout == plain.stdout and len(plain.stdout.splitlines()) == 8
    [capture] = report["captures"]
    assert raised(capture) == expected and capture["emulated"] == on_gpu
    assert [run["kind"] for run in capture["runs"]] == ["warm-up"] * 2 + ["capture"] + ["retrace"] * 3
    assert expected or all(run["replay"]["exact"] for run in capture["runs"][2:])
    assert any("has asked whether" in finding["message"] for finding in capture["findings"])


def test_a_module_that_is_called_once_or_raises(here):
    source = """
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.head = nn.Linear(2, 2)
            def generate(self, x):
                return self.head(x)
        model = Model()
        model.generate(torch.ones(2))
    """
    report, _ = here.run_program(source, "--module", "model.head", status=0)
    assert [run["kind"] for run in report["captures"][0]["runs"]] == ["capture"]
    assert here.replay(capture=report["captures"][0]["file"])["output.0"].shape == (2,)

    report, done = here.run_program(
        source + "    model.generate(torch.ones(3))", "--module", "head", status=3
    )
    assert [capture["verdict"] for capture in report["captures"]] == ["failed"] and "Traceback" in done.stderr


def test_a_module_that_matches_nothing_lists_near_names(here):
    report, done = here.run_program(TRAINING.replace("ON_GPU", "False"), "--module", "Blok", status=2)
    assert raised(report) == [("no-such-module", None)] and "nearest names are Block, " in done.stderr


def test_arguments_streams_and_the_users_sitecustomize_pass_through(here):
    (here / "site").mkdir()
    (here / "site/sitecustomize.py").write_text("import builtins; builtins.CUSTOMIZED = True")
    here.write(
        """
        import sys
        def main():
            secret = 6 * 7
            graph, x = torch.cuda.CUDAGraph(), torch.ones(1, device="cuda")
            with torch.cuda.graph(graph):
                y = x + 1
            breakpoint()
            print(sys.argv[1:], CUSTOMIZED, input(), secret, y.item())
        main()
        """,
        "train.py",
    )
    words = ["--json", "[a,b]", "--", "", "check", "-o", "$HOME"]
    done = here.run(
        *("run", "--", sys.executable, "train.py", *words),
        input="p secret\ngraph.replay()\ncontinue\ntyped\n",
        env=os.environ | {"PYTHONPATH": str(here / "site")},
        status=0,
    )
    assert "(Pdb) 42" in done.stdout and done.stdout.endswith(f"{words} True typed 42 2.0\n")
    assert (here / "graphstep-run/graph-1.gstep").exists()


def test_a_used_folder_keeps_its_captures_and_gets_a_new_report(here):
    first, _ = here.run_program(CAPTURE + "        raise ValueError('late')", status=3)
    assert raised(first) == [("exception", 8)] and first["ending"] == "exited with status 1"
    second, _ = here.run_program(CAPTURE + "        import os; os.abort()", status=3)
    assert [Path(capture["file"]).name for capture in second["captures"]] == ["graph-2.gstep"]
    assert sorted(os.listdir(here / "out")) == [
        "graph-1.gstep",
        "graph-2.gstep",
        "process-1.gslog",
        "process-2.gslog",
        "report-1.json",
        "report.json",
    ]

    third, done = here.run_program("", status=0)
    assert third["captures"] == [] and "made no CUDA graph capture" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--", "no-such-program", "--json"], 2, "cannot start no-such-program: there is no such command"),
        (["--", "./notes.py"], 2, "name the interpreter too"),
        ([], 2, "give the command after --"),
        (["python", "train.py"], 2, "give the command after --"),
        (["-o", "notes.py", "--", "true"], 2, "cannot make the folder notes.py"),
        (["-o", ".", "--", "true"], 2, "report.json exists and is no report of graphstep's"),
        (["--", "true"], 0, "saw no Python import PyTorch"),
        (["--", "false"], 3, "exited with status 1"),
    ],
)
def test_bad_input(here, arguments, status, message):
    for name in ("notes.py", "report.json"):
        (here / name).write_text("{}")
    done = here.run("run", *arguments, status=status)
    assert message in done.stderr and done.stdout == "" and (here / "report.json").read_text() == "{}"


def test_another_pytorch_stops_the_program_at_once(here):
    (here / "torch.py").write_text("__version__ = '9.0'")
    (here / "train.py").write_text("import torch\nprint('ran')")
    done = here.run("run", "--", sys.executable, "train.py", status=2)
    assert "The engine cannot run" in done.stderr and done.stdout == ""


def is_running(pid):
    return Path(f"/proc/{pid}").exists()


@pytest.mark.parametrize("by_terminal", [True, False])
def test_an_interrupt_keeps_the_captures_and_leaves_no_process(here, by_terminal):
    here.write(
        CAPTURE
        + """
        import os, subprocess, time
        nn.Linear(2, 2)(torch.ones(2))
        helper = subprocess.Popen(["bash", "-c", "trap '' INT TERM; sleep 1000"], start_new_session=True)
        with open("pids.part", "w") as file:
            print(os.getpid(), helper.pid, file=file)
        os.rename("pids.part", "pids")
        time.sleep(1000)
        """,
        "train.py",
    )
    keyboard, terminal = pty.openpty()
    # A shell has its background jobs ignore SIGINT, and this may be one.
    command = ["env", "--default-signal=INT", "setsid", "--ctty", "--wait"]
    command += ["graphstep", "run", "--module", "Linear", "--", sys.executable, "train.py"]
    with subprocess.Popen(
        command, cwd=here.folder, stdin=terminal, stderr=subprocess.PIPE, text=True
    ) as process:
        while not (here / "pids").exists():
            assert process.poll() is None
            time.sleep(0.05)
        os.write(keyboard, b"\x03") if by_terminal else process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=300)[1]
    os.close(keyboard)
    os.close(terminal)
    assert process.returncode == 130 and "the program was interrupted; 2 captures" in errors
    assert not any(map(is_running, (here / "pids").read_text().split()))
    for capture in json.loads((here / "graphstep-run/report.json").read_text())["captures"]:
        here.run("info", capture["file"], status=0)
