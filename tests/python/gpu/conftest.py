"""These tests run on a real GPU where there is one, and otherwise on the virtual one, posing as real."""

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
    is_virtual: bool
    environment: dict


@pytest.fixture(scope="session")
def device():
    command = ["graphstep", "doctor", "--json"]
    gpu = json.loads(subprocess.run(command, env=GPU_ENVIRONMENT, capture_output=True).stdout)["gpu"]
    chosen = os.environ.get("GRAPHSTEP_PYTHON", sys.executable)
    python = chosen if gpu["works"] else shutil.which("virtual-gpu-python")
    if not gpu["works"] and (python is None or os.environ.get("GRAPHSTEP_REQUIRE_GPU")):
        (pytest.fail if os.environ.get("GRAPHSTEP_REQUIRE_GPU") else pytest.skip)(gpu["detail"])
    return Device(python, not gpu["works"], GPU_ENVIRONMENT | {"GRAPHSTEP_PYTHON": python})


@pytest.fixture
def here(tmp_path, device):
    return Workspace(tmp_path, device.environment)


@pytest.fixture
def virtual_only(device):
    if not device.is_virtual:
        pytest.skip("only the virtual GPU can be made to do this")


@pytest.fixture(scope="session")
def gpu_engine(device):
    with Engine(device.python, device.environment) as started:
        yield started


@pytest.fixture
def debug(gpu_engine, here):
    return functools.partial(Debugged, gpu_engine, here, device="cuda")
