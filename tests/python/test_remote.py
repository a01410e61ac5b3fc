"""`--host`, over a real sshd. tests/window/remote_test.cpp steps through a model over one."""

import contextlib
import json
import os
import pty
import select
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import termios
import textwrap

import pytest
import torch
from commands import PRELUDE, Workspace, assert_same_bits, load_module
from loopback_host import NAME, LoopbackHost, UnavailableError, wait_until

MODEL = """
    def make():
        print("made on the host")
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(512, 1024), nn.ReLU(), nn.Linear(1024, 512))
        return model.eval(), (torch.randn(300, 512),)
"""
# Only a kill ends this, and its child.
STUBBORN = """
    import os, signal, time

    def hang():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        if child := os.fork():
            print(os.getpid(), child, file=open(os.path.expanduser("~/pids"), "a"), flush=True)
            print("hanging", flush=True)
        time.sleep(600)
"""


@pytest.fixture
def host(tmp_path):
    try:
        started = LoopbackHost(tmp_path)
    except UnavailableError as error:
        pytest.skip(str(error))
    with contextlib.closing(started):
        (started.disk / "my work").mkdir()
        yield started


@pytest.fixture
def laptop(host):
    return Workspace(host.client, host.environment())


@pytest.fixture
def there(host):
    return Workspace(host.disk / "my work")


@pytest.fixture
def flags(host):
    return "--host", NAME, "--python", host.python, "--host-folder", "~/my work"


def start(laptop, *arguments, **variables):
    return subprocess.Popen(
        ["graphstep", *arguments],
        cwd=laptop.folder,
        env=laptop.environment | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def read_until(process, text):
    seen = ""
    while text not in seen:
        seen += (line := process.stdout.readline())
        assert line, seen


def query(file, sql):
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        return database.execute(sql).fetchall()


def test_the_host_and_the_client_see_none_of_each_others_files(host, laptop, there):
    if not host.isolated:
        pytest.skip("without user namespaces the two share this disk")
    laptop.write("", "mine.py")
    there.write("", "theirs.py")
    listing = f"find {laptop.folder} {host.home} -name '*.py'"
    command = ["ssh", "-T", "-oRemoteCommand=none", NAME, listing]
    assert subprocess.check_output(command, env=laptop.environment, text=True).strip().endswith("theirs.py")
    assert "mine.py" not in subprocess.check_output(command, env=laptop.environment, text=True)
    assert subprocess.check_output(listing, shell=True, text=True).strip() == str(laptop / "mine.py")


def test_a_capture_keeps_its_weights_on_the_host_and_is_replayed_there(host, laptop, there, flags):
    source = there.write(MODEL)
    done = laptop.run("check", "model.py:make", "-o", "model.gstep", "--no-timing", *flags, status=0)
    assert "made on the host" in done.stderr and "Replayable" in done.stdout
    (whole,) = host.kept_files()
    assert f"its tensors stay on {NAME}, in {host.home / whole.relative_to(host.disk)}" in done.stderr
    assert query(laptop / "model.gstep", "SELECT count(*) FROM blobs") == [(0,)]
    assert (laptop / "model.gstep").stat().st_size < 1_000_000 < 4_000_000 < whole.stat().st_size
    assert b"def forward" in (laptop / "model.gstep").read_bytes()

    # The file names its host, but only the user's own flags reach it.
    logins = host.logins()
    shutil.copy(whole, laptop / "whole.gstep")
    info = json.loads(laptop.run("info", "model.gstep", "--json", status=0).stdout)
    assert (info["remote"]["host"], info["has_tensors"]) == (NAME, False)
    for command in (("replay", "model.gstep", "--save", "o.npy"), ("diff", "model.gstep", "whole.gstep")):
        advice = laptop.run(*command, status=2).stderr
        assert shlex.split(advice.split(" add ")[1].split("; --no-values")[0]) == list(flags[:4])
    assert host.logins() == logins

    x = torch.randn(300, 512)
    model, _ = load_module(source).make()
    assert_same_bits(laptop.replay(*flags, inputs=[x])["output.0"], model(x))
    compared = laptop.run("diff", "model.gstep", "whole.gstep", "--json", *flags, status=0)
    assert json.loads(compared.stdout)["values"]["verdict"] == "identical"
    assert host.kept_files() == [whole] and not host.running()

    whole.unlink()
    saved = (laptop / "out.safetensors").read_bytes()
    done = laptop.run("replay", "model.gstep", "--save", "out.safetensors", *flags, status=2)
    assert f"{NAME} does not have the tensors of model.gstep" in done.stderr
    assert (laptop / "out.safetensors").read_bytes() == saved


def test_an_engine_that_dies_on_the_host_is_the_models_failure(host, laptop, there, flags):
    there.write("import os\ndef make():\n    return (lambda x: os._exit(7)), (torch.ones(1),)")
    result = laptop.check(*flags)
    assert (result["verdict"], result["findings"][-1]["rule"]) == ("failed", "crash")
    assert "status 7" in result["findings"][-1]["message"] and not host.kept_files()


def test_doctor_describes_the_host(host, laptop, flags):
    report = json.loads(laptop.run("doctor", "--json", *flags, status=0).stdout)
    assert torch.__version__ in report["engine"]["detail"] and f"on {NAME}" in report["engine"]["detail"]
    assert report["host_copies"]["detail"] == f"0 captures, 0 B, in {host.home}/.cache/graphstep/captures"


@pytest.mark.parametrize(("mishap", "cause"), [("cut", "it was closed"), ("stall", "it was silent for 2 s")])
def test_a_lost_link_ends_the_engine_and_harms_no_file(host, laptop, there, flags, mishap, cause):
    there.write(STUBBORN + "\n    def make():\n        return (lambda x: hang()), (torch.ones(1),)")
    (laptop / "model.gstep").write_text("earlier")
    with start(
        laptop, "check", "model.py:make", "-o", "model.gstep", *flags, GRAPHSTEP_LINK_TIMEOUT="2"
    ) as check:
        read_until(check, "hanging")
        with pytest.raises(subprocess.TimeoutExpired):
            check.wait(2.5 if mishap == "stall" else 0)  # An engine that is only quiet keeps its link.
        assert len(host.running()) == 3
        getattr(host.network, mishap)()
        assert f"the link to {NAME} was lost: {cause}" in check.communicate()[0]
    assert check.returncode == 2
    wait_until(lambda: not host.running())
    assert not host.kept_files()
    assert [(path.name, path.read_text()) for path in laptop.folder.iterdir()] == [("model.gstep", "earlier")]


def test_each_obstacle_is_named(host, laptop):
    def complaint(*arguments, name=NAME):
        done = laptop.run("check", "model.py:make", "--json", f"--host={name}", *arguments, status=2)
        return json.loads(done.stdout)["error"]

    for name in ("-oProxyCommand=touch x", "me@-oProxyCommand=x"):
        assert "leading -" in complaint(name=name)
    for name in ("box -p 1", "box;touch x", "$(touch x)@box"):
        assert "is not a name" in complaint(name=name)
    assert "needs --host" in laptop.run("doctor", "--host-folder", "work", status=2).stderr
    assert host.logins() == 0

    python = shlex.quote(sys.executable)
    assert "cannot start no; touch x" in complaint("--python", "no; touch x")
    bare = host.add_python("bare", f'exec {python} -I -S "$@"')
    assert f"{NAME} has no graphstep in ~/bare" in complaint("--python", bare)
    assert "cannot enter the folder gone" in complaint("--python", host.python, "--host-folder", "gone")
    (host.disk / "hidden/torch").mkdir(parents=True)
    (host.disk / "hidden/torch/__init__.py").write_text("raise ImportError('none here')")
    lacking = host.add_python("lacking", f'echo Welcome; PYTHONPATH=~/hidden:$PYTHONPATH exec {python} "$@"')
    assert f"on {NAME}, {sys.executable} cannot import PyTorch (none here)" in complaint("--python", lacking)
    for field, other in (('"version":"0', '"version":"9'), ('"protocol":.', '"protocol":0')):
        edit = f"import os, re\nwhile b := os.read(0, 999): os.write(1, re.sub(b'{field}', b'{other}', b))"
        different = host.add_python("different", f'{python} "$@" | {python} -c {shlex.quote(edit)}')
        assert "the versions differ" in complaint("--python", different)
    (host.root / "key.pub").write_text("")
    assert f"ssh could not connect to {NAME}" in (refusal := complaint()) and "Permission denied" in refusal
    wait_until(lambda: not host.running())
    assert not list(host.root.rglob("x")) and not host.kept_files()


def test_a_program_gets_its_words_and_streams_unchanged(host, laptop, there, flags):
    source = """
        import os, sys
        sys.stdout.write(ascii([sys.argv[1:], os.environ["MINE"], os.getcwd(), len(sys.stdin.read())]))
        print("to stderr", file=sys.stderr)
        sys.exit(5)
    """
    there.write(source, "echo.py", prelude="")
    words = ["a b", "", "$(touch x);'\"\\", "line\nbreak", "--host", "*", os.fsdecode(b"\xff")]
    arguments = ("run", *flags, "--env", "MINE=a=b c", "--no-tensors", "--", "python", "echo.py", *words)
    done = laptop.run(*arguments, input="x" * 1_000_000, status=3, errors="replace")
    assert done.stdout == ascii([words, "a=b c", str(host.home / "my work"), 1_000_000])
    assert "to stderr" in done.stderr and "listed in graphstep-run/report.json" in done.stderr
    report = json.loads((laptop / "graphstep-run/report.json").read_text())
    assert (report["ending"], report["host"]["name"]) == ("exited with status 5", NAME)
    assert not host.kept_files()


def test_a_run_that_is_cut_off_keeps_what_has_arrived(host, laptop, there, flags):
    source = """
        x, graph = torch.ones(2, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = x + 1
        input()
        x = torch.zeros(2, device="cuda")
        graph.replay()
        hang()
    """
    there.write(textwrap.dedent(STUBBORN) + textwrap.dedent(source), "train.py", PRELUDE)
    (laptop / "out").mkdir()
    (laptop / "out/graph-1.gstep").write_text("earlier")
    arrived, report = laptop / "out/graph-2.gstep", laptop / "out/report.json"
    with start(laptop, "run", "-o", "out", *flags, "--", "python", "train.py") as run:
        read_until(run, "saved out/graph-2.gstep")
        wait_until(arrived.exists)
        print(file=run.stdin, flush=True)
        read_until(run, "hanging")
        wait_until(lambda: "dead-input" in report.read_text())
        host.network.cut()
        assert "1 capture had arrived" in run.communicate()[0]
    assert run.returncode == 2
    wait_until(lambda: not host.running())
    listed = json.loads(report.read_text())
    assert (listed["ending"], listed["captures"][0]["file"]) == ("was cut off", str(arrived))
    info = json.loads(laptop.run("info", arrived, "--json", status=0).stdout)
    assert [finding["rule"] for finding in info["findings"]] == ["dead-input"]
    assert query(arrived, "SELECT count(*) FROM blobs") == [(0,)]
    assert (laptop / "out/graph-1.gstep").read_text() == "earlier"
    assert [path.name for path in host.kept_files()] == ["graph-2.gstep", "process-1.gslog", "report.json"]


def test_the_hosts_run_is_given_the_options_and_sends_a_ranks_log(host, laptop, there, flags):
    source = """
        torch.distributed.init_process_group("gloo")
        model = nn.Linear(2, 2)
        for _ in range(9):
            torch.distributed.all_reduce(model(torch.ones(2)).detach())
    """
    there.write(source, "train.py")
    options = ("--module", "Linear", "--warm-ups=0", "--retraces", "1", "--no-tensors")
    laptop.run("run", "-o", "out", *options, *flags, "--", "python", "train.py", status=0)
    report = json.loads((laptop / "out/report.json").read_text())
    (capture,) = (capture for capture in report["captures"] if capture["made_by"] == "module")
    assert [run["kind"] for run in capture["runs"]] == ["capture", "retrace"]
    assert [rank["log"] for rank in report["ranks"]] == [str(laptop / "out/rank0.jsonl")]
    assert "all_reduce" in (laptop / "out/rank0.jsonl").read_text()
    assert not host.kept_files()


def test_a_signal_stops_the_program(host, laptop, there, flags):
    there.write(STUBBORN + "\n    hang()", "train.py", prelude="")
    with start(laptop, "run", *flags, "--", "python", "train.py") as run:
        read_until(run, "hanging")
        run.send_signal(signal.SIGTERM)
        assert "the program was interrupted" in run.communicate()[0]
    assert run.returncode == 130 and not host.running()


def test_ssh_and_the_program_have_the_terminal(host, laptop, there, flags):
    subprocess.run([host.tool("ssh-keygen"), "-qp", "-N", "sesame", "-f", host.root / "key"], check=True)
    source = """
        import sys, time
        try:
            print("terminal", sys.stdin.isatty(), sys.stdout.isatty())
            time.sleep(600)
        except KeyboardInterrupt:
            print("got", input("goes on? "))
    """
    there.write(source, "train.py", prelude="")
    master, slave = pty.openpty()
    command = ["setsid", "--ctty", "--wait", "graphstep", "run", *flags, "--", "python", "train.py"]
    streams = {"stdin": slave, "stdout": slave, "stderr": slave}
    with subprocess.Popen(command, cwd=laptop.folder, env=laptop.environment, **streams) as run:
        seen = b""
        for prompt, keys in (
            (b"Enter passphrase", b"sesame\n"),
            (b"terminal True True", b"\x03"),
            (b"goes on? ", b"yes\n"),
            (b"got yes", b""),
        ):
            while prompt not in seen:
                if not select.select([master], [], [], 60)[0]:
                    run.kill()
                    pytest.fail(seen.decode())
                seen += os.read(master, 4096)
            os.write(master, keys)
    assert run.returncode == 0 and b"sesame" not in seen
    assert termios.tcgetattr(slave)[3] & termios.ECHO
    os.close(master)
    os.close(slave)
