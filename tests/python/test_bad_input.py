"""Bad input gets one message that names the cause, exit status 2, and harms no file."""

import json
import os
import random
import subprocess
import sys

import pytest
import torch
from commands import needs_window
from safetensors.torch import save_file

WHY_NO_GPU = "NVIDIA driver" if torch.version.cuda else "built without CUDA"
GOOD = "def make():\n    return torch.sin, (torch.ones(2),)\n"


def assert_refused(done, *causes):
    lines = [line for line in done.stderr.splitlines() if not line.startswith("graphstep: [")]
    assert done.returncode == 2 and len(lines) == 1, done.stderr
    assert all(cause in lines[0] for cause in causes), lines[0]


@pytest.mark.parametrize(
    ("source", "arguments", "causes"),
    [
        (GOOD, ["absent.py:make"], ["absent.py", "no such file"]),
        (GOOD, ["model.py:build"], ["no function build", "it defines make"]),
        ("def build(): pass", ["model.py"], ["no function make", "it defines build"]),
        (GOOD, ["no_such.package:make"], ["No module named 'no_such'"]),
        ("def make(:", ["model.py:make"], ["SyntaxError", "model.py:4"]),
        ("import no_such_package", ["model.py:make"], ["no_such_package", "model.py:4"]),
        ("def make(): import no_such_package", ["model.py:make"], ["no_such_package"]),
        ("def make(size): pass", ["model.py:make"], ["no arguments", "size"]),
        ("def make(): return nn.ReLU()", ["model.py:make"], ["(callable, args)", "--shape"]),
        ("def make(): return 3, ()", ["model.py:make"], ["first item is an int"]),
        ("def make(): return nn.ReLU(), torch.ones(2)", ["model.py:make"], ["write (x,)"]),
        (GOOD, ["model.py:make", "--train"], ["nothing to differentiate"]),
        (
            GOOD,
            ["model.py:make", "--device", "cuda", "--no-emulation"],
            ["cannot use the device cuda", WHY_NO_GPU],
        ),
        (
            GOOD + "def batch(run): return 1 / 0",
            ["model.py:make", "--inputs", "model.py:batch"],
            ["ZeroDivision"],
        ),
        (GOOD, ["model.py:make", "--python", "/no/such/python"], ["/no/such/python"]),
        (GOOD, ["model.py:make", "--retraces", "-1"], ["--retraces"]),
    ],
)
def test_a_bad_target(here, source, arguments, causes):
    here.write(source)
    (here / "old.gstep").write_text("precious")
    done = here.run("check", *arguments, "-o", "old.gstep", "--json")
    assert_refused(done, *causes)
    assert causes[0] in json.loads(done.stdout)["error"]
    assert (here / "old.gstep").read_text() == "precious"
    assert sorted(os.listdir(here.folder)) == ["model.py", "old.gstep"]


def test_a_python_without_pytorch(here):
    here.write(GOOD)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", here / "bare"], check=True)
    assert_refused(here.run("check", "model.py:make", "--python", "bare/bin/python"), "cannot import PyTorch")


@pytest.mark.parametrize(
    ("output", "cause"),
    [("absent/x.gstep", "folder does not exist"), (".", "a folder"), ("model.py", "not a capture")],
)
def test_an_unwritable_output(here, output, cause):
    before = here.write(GOOD).read_text()
    assert_refused(here.run("check", "model.py:make", "-o", output), cause)
    assert (here / "model.py").read_text() == before


@pytest.mark.parametrize(
    "command",
    [
        "info",
        "replay --save out",
        "export --view timeline -o out.json",
        pytest.param("export --view timeline -o out.svg", marks=needs_window),
        "diff file",
        "",
    ],
)
@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "it is empty"), (b"PK\3\4" * 99, "not a graphstep capture"), (None, "damaged")],
)
def test_a_file_that_is_no_capture(here, saved, command, content, cause):
    (here / "file").write_bytes((saved / "model.gstep").read_bytes()[:40000] if content is None else content)
    assert_refused(here.run(*command.split(), "file"), "file", cause)
    assert os.listdir(here.folder) == ["file"]


def test_damage_gives_a_refusal_or_the_intact_answer(here, saved):
    intact = (saved / "model.gstep").read_bytes()
    answer = saved.run("info", "model.gstep", "--json").stdout
    used = [place for place, byte in enumerate(intact) if byte]
    chance, refusals = random.Random(0), 0
    for place in chance.sample(used, 150):
        damaged = bytearray(intact)
        damaged[place] ^= 1 << chance.randrange(8)
        (here / "damaged").write_bytes(damaged)
        done = here.run("info", "damaged", "--json")
        assert done.returncode == 2 or (done.returncode, done.stdout) == (0, answer), place
        refusals += done.returncode == 2
    assert refusals > 30


@pytest.mark.parametrize(
    ("tensors", "cause"),
    [
        ({"input.0": torch.ones(5, 4)}, "float32[5\u00d74], but the capture takes float32[3\u00d74]"),
        ({"input.0": torch.ones(3, 4).double()}, "is float64"),
        ({"x": torch.ones(3, 4)}, "holds x, but the capture takes input.0"),
    ],
)
def test_inputs_that_do_not_fit(here, saved, tensors, cause):
    save_file(tensors, here / "in")
    assert_refused(here.run("replay", saved / "model.gstep", "--inputs", "in", "--save", "out"), cause)
    assert os.listdir(here.folder) == ["in"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--until", "99"], "no op 99"),
        (["--until", "head"], "never calls a module named head"),
        (["--inputs", "model.py"], "safetensors"),
    ],
)
def test_a_bad_replay(here, saved, arguments, cause):
    here.write(GOOD)
    assert_refused(here.run("replay", saved / "model.gstep", "--save", "out", *arguments), cause)


def test_an_output_never_replaces_the_capture(saved):
    assert_refused(saved.run("replay", "model.gstep", "--save", "./model.gstep"), "model.gstep")


def test_a_capture_without_tensors_is_small_and_cannot_be_replayed(here):
    here.write("def make(): return nn.Linear(1000, 1000), (torch.ones(1000),)")
    here.check("-o", "model.gstep", "--no-tensors")
    assert (here / "model.gstep").stat().st_size < 1_000_000
    assert_refused(here.run("replay", "model.gstep", "--save", "out"), "no tensors")


def test_a_capture_that_touches_files_is_not_replayed(here):
    (here / "data").write_bytes(bytes(16))
    here.write("def make(): return (lambda x: x + torch.from_file('data', size=4)), (torch.ones(4),)")
    here.check("-o", "model.gstep")
    assert_refused(here.run("replay", "model.gstep", "--save", "out"), "aten::from_file", "touches files")
