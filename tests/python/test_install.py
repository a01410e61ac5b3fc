"""An installed graphstep, without compiling. `./dev routes` runs the real installers."""

import configparser
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import time
import tomllib
from hashlib import sha256
from pathlib import Path
from xml.etree import ElementTree

import pytest
from commands import ROOT, needs_window
from graphstep._fingerprint import fingerprint
from graphstep_build import BuildError, fetch, target, toolchain
from graphstep_build.pins import CONDA_PINS, PINS, CondaPin, Pin

BUILD = Path(shutil.which("graphstep")).parents[1]
BUILT_PACKAGE = BUILD / "lib/graphstep/python/graphstep"
ENGINE_FILES = [BUILT_PACKAGE / "built_for.json", *BUILT_PACKAGE.glob("*.so")]
pytestmark = [
    pytest.mark.each_build,
    pytest.mark.skipif(
        json.loads(ENGINE_FILES[0].read_text()) != fingerprint(),
        reason="the build installs another PyTorch's engine",
    ),
]
SAMPLE = f"{ROOT}/sample_models/branchy_cnn.py:make"
# Takes the compiler's place in the shipped sources.
STAND_IN_BUILD = f"""
import os, pathlib, shutil, sys, time
with open(os.environ["BUILDS"], "a") as builds:
    print(os.getpid(), file=builds)
print("[1/2] Building")
if "BUILD_ERROR" in os.environ:
    sys.exit("graphstep cannot be built: " + os.environ["BUILD_ERROR"])
time.sleep(float(os.environ["BUILD_SECONDS"]))
os.mkdir(sys.argv[2])
for file in {[str(file) for file in ENGINE_FILES]}:
    shutil.copy(file, sys.argv[2])
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(
        ["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True, capture_output=True
    )
    yield (folder / "first").rename(folder / "moved app")
    shutil.rmtree(folder)


@pytest.fixture
def variables(tmp_path):
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return kept | {
        "GRAPHSTEP_CACHE": str(tmp_path / "cache"),
        "BUILDS": str(tmp_path / "builds"),
        "BUILD_SECONDS": "0",
    }


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def copy_of(app, folder, **installation):
    """The app in pip's layout, with a stand-in for its sources. Returns the package's folder."""
    package = folder / "graphstep"
    shutil.copytree(app / "lib/graphstep/python/graphstep", package)
    for file in ENGINE_FILES:
        shutil.copy(file, package)
    (folder / "graphstep.app/bin").mkdir(parents=True)
    shutil.copy(BUILD / "bin/graphstep", folder / "graphstep.app/bin")
    edit_json(package / "installation.json", **installation)
    (folder / "engine.py").write_text(STAND_IN_BUILD)
    with tarfile.open(package / "sources.tar.gz", "w:gz") as archive:
        archive.add(folder / "engine.py", "graphstep/build_backend/graphstep_build/engine.py")
    return package


def outdate(package, **built_for):
    """The modules are ruined too, so that opening one would show."""
    edit_json(package / "built_for.json", **(built_for or {"torch": "2.11.0+older"}))
    for module in package.glob("*.so"):
        module.write_text("not a library")
    return package


def start(package, variables, *arguments):
    command = [f"{package}.app/bin/graphstep", *(arguments or ["doctor"])]
    return subprocess.Popen(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def finish(process, status):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == status, output
    return output


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_moved_app_checks_its_sample_and_has_every_python_file(app, variables, tmp_path):
    sample = f"{app}/share/graphstep/sample_models/branchy_cnn.py:make"
    subprocess.run([app / "bin/graphstep", "check", sample], env=variables, check=True)
    assert not (tmp_path / "cache").exists()
    assert [path for path in app.rglob("*") if path.is_symlink()] == []
    for source in (ROOT / "python").rglob("*.py*"):
        assert source.suffix == ".pyc" or (app / "lib/graphstep" / source.relative_to(ROOT)).is_file()


@needs_window
def test_a_moved_app_draws_with_no_libraries_but_its_own_and_the_systems(app, saved, variables, tmp_path):
    command = [
        app / "bin/graphstep",
        "export",
        saved / "model.gstep",
        "--view",
        "graph",
        "-o",
        tmp_path / "graph.png",
    ]
    done = subprocess.run(
        command, env=variables | {"LD_DEBUG": "libs"}, capture_output=True, text=True, check=True
    )
    loaded = [
        Path(line.split("calling init: ")[1]) for line in done.stderr.splitlines() if "calling init: " in line
    ]
    assert "libqoffscreen.so" in [path.name for path in loaded]
    assert [
        path
        for path in loaded
        if not path.is_relative_to(app) and path.parts[1] not in ("lib", "lib64", "usr")
    ] == []
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")


@needs_window
def test_the_desktop_entry_opens_the_type_that_a_capture_has(app, saved):
    entries = configparser.ConfigParser(interpolation=None)
    entries.read(app / "share/applications/graphstep.desktop")
    entry = entries["Desktop Entry"]
    [file_type] = ElementTree.parse(app / "share/mime/packages/graphstep.xml").getroot()
    assert entry["MimeType"] == file_type.get("type") + ";"
    assert (app / "bin" / entry["Exec"].split()[0]).is_file()
    assert (app / f"share/icons/hicolor/scalable/apps/{entry['Icon']}.svg").is_file()
    [outer, inner] = file_type.findall(".//{*}match")
    for match in (outer, inner):
        assert (
            (saved / "model.gstep")
            .read_bytes()
            .startswith(match.get("value").encode(), int(match.get("offset")))
        )


@pytest.mark.parametrize("from_git", [False, True])
def test_after_an_upgrade_the_user_is_told_how_to_rebuild(app, variables, tmp_path, from_git):
    package = copy_of(app, tmp_path / "my site", layout="wheel")
    source = str(package / "sources.tar.gz")
    if from_git:
        outdate(package, build="another")
        origin = {"url": "file:///repository", "vcs_info": {"vcs": "git", "commit_id": "abc123"}}
        (package.parent / "graphstep-1.dist-info").mkdir()
        (package.parent / "graphstep-1.dist-info/direct_url.json").write_text(json.dumps(origin))
        source = "git+file:///repository@abc123"
    else:
        outdate(package)
    reason, command = finish(start(package, variables, "check", SAMPLE), 2).split("Rebuild graphstep with: ")
    assert ("another build of that PyTorch" if from_git else "PyTorch 2.11.0+older, but") in reason
    words = shlex.split(command)
    assert words[1:4] == ["-m", "pip", "install"] and "--no-cache-dir" in words and words[-1] == source
    assert not (tmp_path / "builds").exists()


def test_pips_command_uses_the_python_that_started_it_and_hides_its_neighbours(app, variables, tmp_path):
    package = copy_of(app, tmp_path / "site", layout="wheel")
    (package.parent / "torch.py").write_text("raise ImportError('the neighbour was imported')")
    (tmp_path / "bin").symlink_to(Path(sys.executable).parent)
    for name in ("lib", "pyvenv.cfg"):
        (tmp_path / name).symlink_to(Path(sys.prefix, name))
    python = tmp_path / "bin" / Path(sys.executable).name
    command = [python, "-c", "from graphstep._command import main; main()", "doctor"]
    done = subprocess.run(command, env=variables, cwd=package.parent, capture_output=True, text=True)
    assert done.returncode == 0 and f"in {python}" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("same_sources", [True, False])
def test_the_environments_engine_is_used_if_it_has_the_same_sources(app, variables, tmp_path, same_sources):
    package = outdate(copy_of(app, tmp_path / "app"))
    twin = copy_of(app, tmp_path / "site", layout="wheel", **({} if same_sources else {"sources": "other"}))
    variables |= {"PYTHONPATH": str(twin.parent), "GRAPHSTEP_BUILD_ENGINE": "0"}
    output = finish(start(package, variables, "check", SAMPLE), 0 if same_sources else 2)
    assert same_sources or "GRAPHSTEP_BUILD_ENGINE=0 forbids" in output


@pytest.mark.parametrize("same_sources", [True, False])
def test_a_prebuilt_engine_is_used_if_it_has_the_same_sources(app, variables, tmp_path, same_sources):
    package = outdate(copy_of(app, tmp_path / "site", layout="binary_wheel", sources="a" * 64))
    engine = Path(f"{package}.engine-{('a' if same_sources else 'b') * 12}-torch")
    engine.mkdir()
    for file in ENGINE_FILES:
        shutil.copy(file, engine)
    output = finish(
        start(package, variables | {"GRAPHSTEP_BUILD_ENGINE": "0"}, "check", SAMPLE), 0 if same_sources else 2
    )
    assert same_sources or "GRAPHSTEP_BUILD_ENGINE=0 forbids" in output


def test_first_uses_side_by_side_build_one_engine(app, variables, tmp_path):
    # As when pip's cache has handed back another environment's wheel.
    package = outdate(copy_of(app, tmp_path / "site", layout="wheel", environment="/elsewhere"))
    users = [start(package, variables | {"BUILD_SECONDS": "2"}) for _ in range(2)]
    assert "Building one that fits" in "".join(finish(user, 0) for user in users)
    assert "Building" not in finish(start(package, variables), 0)
    assert len((tmp_path / "builds").read_text().split()) == 1


def test_an_interrupted_or_failed_build_leaves_no_engine(app, variables, tmp_path):
    package = outdate(copy_of(app, tmp_path / "app"))
    user = start(package, variables | {"BUILD_SECONDS": "600"})
    wait_until(lambda: (tmp_path / "builds").exists() and (tmp_path / "builds").read_text())
    user.send_signal(signal.SIGINT)
    finish(user, 130)
    wait_until(lambda: not Path("/proc", (tmp_path / "builds").read_text().strip()).exists())
    wait_until(lambda: not any(path.is_dir() for path in (tmp_path / "cache/engines").iterdir()))

    output = finish(
        start(package, variables | {"BUILD_ERROR": "there is no C++ compiler."}, "check", SAMPLE), 2
    )
    [log] = (tmp_path / "cache/engines").glob("*.log")
    assert f"building one failed: there is no C++ compiler. See {log}" in output
    assert not any(path.is_dir() for path in log.parent.iterdir())


def test_no_installer_is_asked_for_pytorch():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    requirements = project["build-system"]["requires"] + project["project"]["dependencies"]
    assert PINS["scikit_build_core"].requirement in [line.split(";")[0] for line in requirements]
    assert not any("torch" in requirement for requirement in requirements)


def test_building_without_pytorch_headers_or_a_compiler_says_so(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    with pytest.raises(BuildError, match="cannot import PyTorch"):
        target.examine(str(tmp_path / "bare/bin/python"))
    (tmp_path / "torch.py").write_text(
        "import sysconfig\n__version__ = '2.11.0'\n"
        "sysconfig.get_path = sysconfig.get_config_var = lambda name: '/no/headers'"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(BuildError, match=r"no Python\.h in /no/headers"):
        target.examine(str(tmp_path / "bare/bin/python"))
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(BuildError, match=r"there is no C\+\+ compiler"):
        toolchain.choose_compiler(target.Target(sys.executable, tmp_path, "", None))


@pytest.mark.parametrize(("pytorchs_release", "expected"), [(30, "c++"), (34, "newer")])
def test_a_compiler_newer_than_pytorchs_library_is_passed_over(
    tmp_path, monkeypatch, pytorchs_release, expected
):
    for name, release in (("newer", 34), ("c++", 30), ("pytorch", pytorchs_release)):
        (tmp_path / f"{name}.so").write_text(f"GLIBCXX_3.4.9 GLIBCXX_3.4.{release}")
        (tmp_path / name).write_text(f"#!/bin/sh\necho {tmp_path}/{name}.so")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CXX", "newer")
    environment = target.Target(sys.executable, tmp_path, "", tmp_path / "pytorch.so")
    assert toolchain.choose_compiler(environment) == str(tmp_path / expected)


@pytest.mark.parametrize(
    ("command", "environment"),
    [
        ("named/bin/python -m pip install x", "named"),
        ("uv pip install --python=named x", "named"),
        ("uv pip install -p named/bin/python x", "named"),
        ("uv pip install x", ".venv"),
    ],
)
def test_the_environment_is_found_behind_build_isolation(tmp_path, monkeypatch, command, environment):
    for name in ("named", ".venv", "builds-v0/temporary"):
        (tmp_path / name / "bin").mkdir(parents=True)
        (tmp_path / name / "bin/python").touch()
        (tmp_path / name / "pyvenv.cfg").touch()
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path / "builds-v0/temporary/bin")})
    assert target.installers_python(command.split(), tmp_path) == str(tmp_path / environment / "bin/python")


def test_a_fetched_file_must_have_its_hash_and_runs_no_code(tmp_path, monkeypatch):
    (tmp_path / "holder-1.0").mkdir()
    for name, text in {
        "PKG-INFO": "Metadata-Version: 2.1\nName: holder\nVersion: 1.0\n",
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "setuptools.build_meta"\n',
        "setup.py": "raise SystemExit('the package ran')",
    }.items():
        (tmp_path / "holder-1.0" / name).write_text(text)
    archive = Path(shutil.make_archive(tmp_path / "index/holder-1.0", "gztar", tmp_path, "holder-1.0"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(archive.parent))
    monkeypatch.setitem(
        PINS, "good", Pin("holder==1.0", "", (sha256(archive.read_bytes()).hexdigest(),), True)
    )
    monkeypatch.setitem(PINS, "bad", Pin("holder==1.0", "", (sha256(b"other").hexdigest(),), True))
    assert (fetch.fetch("good", tmp_path / "fetched") / "setup.py").is_file()
    with pytest.raises(BuildError, match="DO NOT MATCH THE HASHES"):
        fetch.fetch("bad", tmp_path / "fetched")


def test_a_package_of_conda_forge_must_have_its_hash(tmp_path, monkeypatch):
    (tmp_path / "mirror/linux-64").mkdir(parents=True)
    (tmp_path / "mirror/linux-64/holder-1.0-0.conda").write_text("changed on the way")
    monkeypatch.setenv("GRAPHSTEP_CONDA_FORGE", str(tmp_path / "mirror"))
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setitem(CONDA_PINS, "changed", CondaPin("holder-1.0-0.conda", sha256(b"other").hexdigest()))
    monkeypatch.setitem(CONDA_PINS, "absent", CondaPin("absent-1.0-0.conda", ""))
    with pytest.raises(BuildError, match="does not have the pinned hash"):
        fetch.fetch("changed", tmp_path / "fetched")
    with pytest.raises(
        BuildError, match=r"absent is not on this machine, and file:.* could not be downloaded"
    ):
        fetch.fetch("absent", tmp_path / "fetched")
