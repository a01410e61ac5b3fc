"""`pytest --graphstep`, and a real Jupyter kernel."""

import json
import re
import subprocess
import sys
import textwrap

import pytest

SUITE = """
    import subprocess, sys, unittest, pytest

    pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

    def race():
        x, graph = torch.ones(3, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = x * 2
        graph.replay()
        with torch.cuda.stream(torch.cuda.Stream()):
            y.sum()
        torch.cuda.synchronize()

    def refused():
        x = torch.ones(3, device="cuda")
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            x.sum().item()

    @pytest.mark.parametrize("n", range(2))
    def test_bad_race(n):
        race()

    def test_good():
        x, graph = torch.ones(3, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = x * 2
        graph.replay()
        assert y.tolist() == [2, 2, 2]

    def test_good_refusal():
        with pytest.raises(RuntimeError):
            refused()

    class TestOld(unittest.TestCase):
        def test_good_refusal(self):
            self.assertRaises(RuntimeError, refused)

    def test_bad_refusal_that_is_swallowed():
        try:
            refused()
        except RuntimeError:
            pass

    def test_bad_race_beside_an_expected_error():
        with pytest.raises(KeyError):
            race()
            raise KeyError

    def test_good_since_accepted():
        race()  # graphstep: ignore[stream-race]

    def test_bad_child():
        subprocess.run([sys.executable, "-c", "import test_suite; test_suite.race()"], check=True)
"""


def run_pytest(here, *options, command=()):
    words = [*command, sys.executable, "-m", "pytest", "-q", "-rA", *options]
    return subprocess.run(words, cwd=here.folder, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize("options", [pytest.param((), marks=pytest.mark.each_build), ("-n2",)])
def test_only_the_tests_that_cause_an_error_fail(here, options):
    here.write(SUITE, "test_suite.py")
    done = run_pytest(here, "--graphstep", *options)
    outcomes = re.findall(r"^(PASSED|FAILED|ERROR) \S*::test_(good|bad)", done.stdout, re.M)
    assert sorted(outcomes) == [("FAILED", "bad")] * 5 + [("PASSED", "good")] * 4, done.stdout + done.stderr
    assert done.returncode == 1
    capture = re.search(r"error: stream-race.*?Capture: (\S+)", done.stdout, re.S)[1]
    here.run("info", capture, status=0)
    report = json.loads((here / "graphstep-run/report.json").read_text())
    accepted = {f["test"]: f["accepted"] for one in report["captures"] for f in one["findings"]}
    assert accepted["test_suite.py::test_good_refusal"] == "expected"


def test_a_suite_passes_with_its_baseline_and_under_run(here):
    here.write(SUITE, "test_suite.py")
    (here / "pyproject.toml").write_text('[tool.graphstep]\nbaseline = "known.json"\n')
    chosen = ("--graphstep", "-k", "good or bad_race")
    assert "known.json does not exist" in run_pytest(here, *chosen).stderr
    assert run_pytest(here, *chosen, "--graphstep-options=--update-baseline").returncode == 0
    assert run_pytest(here, *chosen, command=("graphstep", "run", "--")).returncode == 0


def test_an_error_outside_any_test_fails_the_session(here):
    here.write(SUITE + "\n    race()\n", "test_suite.py")
    done = run_pytest(here, "--graphstep", "-k", "test_good_refusal")
    assert (done.returncode, "2 passed" in done.stdout, "stream-race" in done.stdout) == (1, True, True)


def test_a_test_can_be_expected_to_fail(here):
    here.write(SUITE + "\n    test_known = pytest.mark.xfail(strict=True)(race)\n", "test_suite.py")
    done = run_pytest(here, "--graphstep", "-k", "test_known")
    assert (done.returncode, "1 xfailed" in done.stdout) == (0, True), done.stdout


def test_without_the_flag_it_does_nothing(here):
    source = """
        import sys
        def test_it():
            loaded = [name for name in sys.modules if name.startswith(("torch", "graphstep."))]
            assert loaded == ["graphstep._pytest_plugin"]
    """
    here.write(source, "test_suite.py", prelude="")
    assert run_pytest(here).returncode == 0
    assert not (here / "graphstep-run").exists()


def test_a_notebook_shows_findings_with_the_lines_of_its_cells(here):
    manager = pytest.importorskip("jupyter_client.manager")
    kernel, client = manager.start_new_kernel(cwd=str(here.folder))

    def html_of(cell):
        messages = []
        reply = client.execute_interactive(textwrap.dedent(cell), output_hook=messages.append, timeout=300)
        assert reply["content"]["status"] == "ok", reply["content"]
        return "".join(message["content"].get("data", {}).get("text/html", "") for message in messages)

    try:
        assert html_of("%load_ext graphstep\nimport graphstep, torch") == ""
        assert html_of("def scale(x):\n    return x / x.max().item()") == ""
        report = html_of("report = graphstep.check(scale, torch.rand(3, device='cuda'))\nreport")
        assert all(text in report for text in ("Not replayable", "virtual GPU", "return x / x.max().item()"))
        assert "x / x.max()" in html_of("report.save('cell.gstep')\ngraphstep.open('cell.gstep')")
        race = html_of("""
            x, graph = torch.ones(3, device="cuda"), torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                y = x * 2
            graph.replay()
            with torch.cuda.stream(torch.cuda.Stream()):
                total = y.sum()
        """)
        assert all(text in race for text in ("stream-race", "total = y.sum()", "graph-1.gstep"))
    finally:
        client.stop_channels()
        kernel.shutdown_kernel()
    assert "x / x.max().item()" in here.run("info", "cell.gstep").stdout
