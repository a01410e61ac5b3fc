"""Whatever is killed, and whenever, good files stay good and nothing is left behind.

GRAPHSTEP_KILLS sets how many moments are tried for each victim.
"""

import contextlib
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from commands import Workspace, assert_same_bits, needs_window
from safetensors.torch import load_file

KILLS = int(os.environ.get("GRAPHSTEP_KILLS", "2"))
PATIENCE_S = 120
# The weights make saving a good part of the work.
MODEL = """
    import os, pathlib
    def make():
        weights = torch.arange(2.0**23)
        pathlib.Path("pid").write_text(str(os.getpid()))
        os.rename("pid", "started")
        return lambda x: x + weights[3], (torch.ones(2),)
"""
CHECK = ["graphstep", "check", "model.py:make", "--no-timing", "-o", "good.gstep"]
COMMANDS = {
    "engine": CHECK,
    "command": CHECK,
    "group": CHECK,
    "window": ["graphstep", "model.py:make"],
}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.005)
    return met


class Scene(Workspace):
    def __init__(self, folder):
        super().__init__(folder / "work")
        self.temporary = folder / "temporary"
        self.folder.mkdir()
        self.temporary.mkdir()
        self.environment = os.environ | {
            "TMPDIR": str(self.temporary),
            "XDG_CONFIG_HOME": str(folder / "settings"),
            "QT_QPA_PLATFORM": "offscreen",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self.write(MODEL)

    def start(self, command):
        """Returns the process once its model is built, and the id of the process that built it."""
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, start_new_session=True, **quiet
        )
        assert wait_until((self / "started").exists)
        builder = int((self / "started").read_text())
        (self / "started").unlink()
        return process, builder

    def leftovers(self):
        found = [*self.folder.rglob(".graphstep*"), *self.temporary.glob("*graphstep*")]
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").readlink() == self.folder:
                    found.append((process / "cmdline").read_bytes())
        return found

    def assert_tidy(self):
        assert wait_until(lambda: not self.leftovers()), self.leftovers()


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """A good capture, and the seconds from building its model to the end of its check."""
    scene = Scene(tmp_path_factory.mktemp("undisturbed"))
    process, _ = scene.start(CHECK)
    began = time.monotonic()
    assert process.wait() == 0
    return scene / "good.gstep", time.monotonic() - began


@pytest.mark.parametrize("victim", ["engine", "command", "group", pytest.param("window", marks=needs_window)])
def test_a_kill_at_any_moment_loses_and_leaves_nothing(scene, undisturbed, engine, victim):
    good_file, length = undisturbed
    shutil.copy(good_file, scene.folder)
    moments = random.Random(victim)
    for _ in range(KILLS):
        process, builder = scene.start(COMMANDS[victim])
        time.sleep(moments.uniform(0, length))
        with contextlib.suppress(ProcessLookupError):
            os.kill({"engine": builder, "group": -process.pid}.get(victim, process.pid), signal.SIGKILL)
        assert process.wait(PATIENCE_S) in ((0, 3) if victim == "engine" else (0, -signal.SIGKILL))
        scene.assert_tidy()
        engine.open(scene / "good.gstep")
        engine.ask("replay", until="", streams=1, staged=scene / "out", name="out")
        assert_same_bits(load_file(scene / "out")["output.0"], torch.full((2,), 4.0))


def test_an_engine_that_dies_with_nothing_saved_spares_the_last_capture(scene, saved):
    shutil.copy(saved / "model.gstep", scene / "good.gstep")
    scene.write("import os\ndef make():\n    os.kill(os.getpid(), 9)", prelude="")
    done = scene.run(*CHECK[1:], status=3)
    assert "signal 9" in done.stdout and "good.gstep is as it was" in done.stderr
    assert (scene / "good.gstep").read_bytes() == (saved / "model.gstep").read_bytes()


def test_a_killed_run_leaves_no_private_folder(scene):
    scene.write(MODEL + "    make()\n    import time; time.sleep(1000)")
    process, _ = scene.start(["graphstep", "run", "-o", "out", "--", sys.executable, "model.py"])
    assert list((scene / "out").glob(".graphstep*"))
    process.kill()
    process.wait()
    scene.assert_tidy()


@pytest.mark.parametrize(
    ("arguments", "room"),
    [
        (["check", "model.py:make"], 1 << 20),
        (["check", "model.py:make", "--no-tensors"], 1 << 16),
        (["export", "SAVED", "--view", "graph"], 100),
    ],
)
def test_a_write_that_finds_no_room_is_refused(scene, saved, arguments, room):
    output = scene / ("good.gstep" if arguments[0] == "check" else "good.json")
    output.write_text('{"tasks": ["precious"]}')
    done = scene.run(
        *[saved / "model.gstep" if word == "SAVED" else word for word in arguments],
        "-o",
        output,
        status=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert "cannot write" in done.stderr
    assert "precious" in output.read_text() and "will not be replaced" not in done.stderr
    scene.assert_tidy()
