"""These tests run on a real GPU where there is one, and otherwise on the fake of tests/fake_gpu."""

import functools
import json
import os
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest
from commands import GPU_ENVIRONMENT, Workspace
from debugging import Debugged
from engine_client import Engine


class Device(NamedTuple):
    python: str
    is_fake: bool
    environment: dict


@pytest.fixture(scope="session")
def device():
    python = shutil.which("fake-gpu-python")
    if python is None:
        command = ["graphstep", "doctor", "--json"]
        gpu = json.loads(subprocess.run(command, env=GPU_ENVIRONMENT, capture_output=True).stdout)["gpu"]
        if not gpu["works"]:
            (pytest.fail if os.environ.get("GRAPHSTEP_REQUIRE_GPU") else pytest.skip)(gpu["detail"])
    chosen = python or sys.executable
    return Device(chosen, python is not None, GPU_ENVIRONMENT | {"GRAPHSTEP_PYTHON": chosen})


@pytest.fixture
def here(tmp_path, device):
    return Workspace(tmp_path, device.environment)


@pytest.fixture
def fake_only(device):
    if not device.is_fake:
        pytest.skip("only the fake can be made to do this")


@pytest.fixture(scope="session")
def gpu_engine(device):
    with Engine(device.python, device.environment) as started:
        yield started


@pytest.fixture
def debug(gpu_engine, here):
    return functools.partial(Debugged, gpu_engine, here, device="cuda")
