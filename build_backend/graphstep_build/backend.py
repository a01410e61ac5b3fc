"""The build backend: scikit-build-core, pointed at the environment that is being installed into.

PyTorch is no requirement of the build or of the package, so that no installer fetches or replaces it.
"""

import contextlib
import importlib
import importlib.metadata
import os
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from graphstep_build import BuildError, toolchain
from graphstep_build.fetch import fetch
from graphstep_build.pins import PINS
from graphstep_build.target import examine, leave_isolation, target_python

Settings = dict[str, Any] | None


@contextlib.contextmanager
def scikit_build() -> Iterator[ModuleType]:
    """Without build isolation, nobody has installed it."""
    with tempfile.TemporaryDirectory(prefix="graphstep-") as scratch:
        installed = [
            f"scikit-build-core=={d.version}"
            for d in importlib.metadata.distributions(name="scikit-build-core")
        ]
        if installed[:1] != [PINS["scikit_build_core"].requirement]:
            sys.path[:0] = [
                str(fetch(name, Path(scratch))) for name in ("scikit_build_core", "packaging", "pathspec")
            ]
        yield importlib.import_module("scikit_build_core.build")


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    with scikit_build() as backend:
        return str(backend.build_sdist(sdist_directory, without_python(config_settings)))


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Settings = None) -> str:
    with scikit_build() as backend:
        return str(
            backend.prepare_metadata_for_build_wheel(metadata_directory, without_python(config_settings))
        )


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    leave_isolation()
    target = examine(target_python((config_settings or {}).get("python")))
    if target.abi != sysconfig.get_config_var("SOABI"):
        raise BuildError(
            f"{target.python} is another version of Python than the installer's. "
            "Name the environment's interpreter with --config-settings python=PATH."
        )
    print(f"graphstep: building for the PyTorch of {target.python}", flush=True)
    with tempfile.TemporaryDirectory(prefix="graphstep-") as scratch:
        os.environ["CMAKE_EXECUTABLE"], definitions = toolchain.set_up(target, Path(scratch))
        settings = {f"cmake.define.{name}": value for name, value in definitions.items()}
        with scikit_build() as backend:
            settings |= without_python(config_settings)
            return str(backend.build_wheel(wheel_directory, settings, metadata_directory))


def without_python(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in (settings or {}).items() if name != "python"}
