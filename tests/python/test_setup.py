"""The set-up script, against stand-ins for micromamba, conda and micromamba's download."""

import functools
import http.server
import platform
import shutil
import subprocess
import tarfile
import threading

import pytest
from commands import ROOT

STAND_IN = """#!/bin/bash
echo "${0##*/} $*" >>"$CALLS"
while [[ $1 != --prefix ]]; do shift; done
mkdir -p "$2"
"""
TOOLS = "bash bzip2 curl cut flock head mkdir mktemp mv rm sha256sum tar touch uname"


@pytest.fixture
def server(tmp_path):
    (tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def write_stand_in(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(STAND_IN)
    path.chmod(0o755)
    return path


def set_up(folder, url):
    (folder / "path").mkdir(exist_ok=True)
    for tool in TOOLS.split():
        if not (folder / "path" / tool).exists():
            (folder / "path" / tool).symlink_to(shutil.which(tool))
    script = 'set -euo pipefail; source "$0/scripts/environment.sh";'
    script += 'ensure_environment "$0/environment.yml" it; echo "$prefix"'
    variables = {
        "PATH": str(folder / "path"),
        "HOME": folder / "my home",
        "CALLS": folder / "calls",
        "GRAPHSTEP_MICROMAMBA_URL": url,
    }
    return subprocess.run(["bash", "-c", script, ROOT], env=variables, capture_output=True, text=True)


def test_micromamba_is_installed_when_there_is_no_tool(tmp_path, server):
    archive = (
        tmp_path / "site" / ("linux-64" if platform.machine() == "x86_64" else "linux-aarch64") / "latest"
    )
    archive.parent.mkdir()
    with tarfile.open(archive, "w:bz2") as package:
        package.add(write_stand_in(tmp_path / "micromamba"), "bin/micromamba")
    first, second = set_up(tmp_path, server), set_up(tmp_path, server)
    assert first.returncode == 0, first.stderr
    assert first.stdout == second.stdout and first.stdout.startswith(
        f"{tmp_path}/my home/.cache/graphstep/env-"
    )
    [call] = (tmp_path / "calls").read_text().splitlines()
    assert call.startswith("micromamba create") and call.endswith("environment.yml")


def test_a_failed_download_says_what_to_do(tmp_path, server):
    done = set_up(tmp_path, server)
    assert done.returncode == 2 and "could not download micromamba" in done.stderr
    assert [path.name for path in (tmp_path / "my home/.cache/graphstep").iterdir()] == [".lock"]


def test_conda_on_the_path_is_used(tmp_path, server):
    write_stand_in(tmp_path / "path/conda")
    assert set_up(tmp_path, server).returncode == 0
    assert (tmp_path / "calls").read_text().startswith("conda env create")
