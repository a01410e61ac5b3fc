"""Models that raise, crash or hang keep the ops that they got through."""

import os
import signal
import subprocess

import pytest
import torch
from commands import assert_same_bits

MODEL = """
    import ctypes, os, sys, time
    def forward(x):
        y = x.sin() * 2
        {statement}
        return y
    def inputs(run):
        return (torch.arange(4.0),)
    def make():
        return forward, inputs(0)
"""


@pytest.mark.parametrize(
    "statement",
    [
        "y @ torch.ones(3, device=x.device)  # expect: exception",
        "sys.exit(0)  # expect: exception",
        "ctypes.string_at(8)  # expect: crash",
        "ctypes.CDLL(None).strlen(8)  # expect: crash",
        "os.abort()  # expect: crash",
        "while True: pass  # expect: timeout",
        "time.sleep(1000)  # expect: timeout",
    ],
)
def test_the_ops_before_a_failure_can_be_replayed(here, statement):
    limit = "6" if "timeout" in statement else "300"
    result = here.check_labelled(MODEL.format(statement=statement), "-o", "model.gstep", "--timeout", limit)
    assert result["verdict"] == "failed"
    assert_same_bits(here.replay("--until", "1")["output.0"], torch.arange(4.0).sin() * 2)


def test_a_process_that_vanishes_is_a_crash(here):
    here.write(MODEL.format(statement="os._exit(0)"))
    result = here.check()
    assert (result["verdict"], result["findings"][0]["rule"]) == ("failed", "crash")


def test_a_loop_that_never_ends_is_refused_at_the_limit_with_its_line(here):
    here.write(MODEL.format(statement="while True: y.detach()"))
    message = here.run("check", "model.py:make", "-o", "out.gstep", status=2).stderr
    line = (here / "model.py").read_text().split("while True")[0].count("\n") + 1
    assert "more than 2000000 ops" in message and f"model.py:{line}" in message
    assert not (here / "out.gstep").exists()


def test_an_error_only_under_capture_is_not_replayable(here):
    statement = "assert not torch.cuda.is_current_stream_capturing()  # expect: exception"
    assert here.check_labelled(MODEL.format(statement=statement))["verdict"] == "not-replayable"


def test_an_error_while_building_is_the_models(here):
    result = here.check_labelled("""
        def make():
            return nn.Linear(-1, 2), ()  # expect: exception
    """)
    assert result["verdict"] == "failed"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_check_leaves_no_engine_and_harms_no_file(here, stop):
    here.write(MODEL.format(statement="print('waiting'); time.sleep(1000)"))
    (here / "old.gstep").write_text("precious")
    command = ["graphstep", "check", "model.py:make", "-o", "old.gstep"]
    with subprocess.Popen(command, cwd=here.folder, stderr=subprocess.PIPE, text=True) as check:
        next(line for line in check.stderr if "waiting" in line)
        check.send_signal(stop)
        # The engine shares this pipe, so it ends only when the engine has.
        check.stderr.read()
    assert check.returncode == (130 if stop == signal.SIGINT else -signal.SIGKILL)
    assert sorted(os.listdir(here.folder)) == ["model.py", "old.gstep"]
    assert (here / "old.gstep").read_text() == "precious"
