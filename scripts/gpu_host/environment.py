"""The workers' environment variables."""

import os
from pathlib import Path

from gpu_host import ROOT

# graphstep's helpers for loading a target are plain Python, so they work with no build.
SOURCE_PATHS = [("PYTHONPATH", ROOT / folder) for folder in ("bundled/site", "scripts", "python")]


def environment_with(*paths: tuple[str, Path]) -> dict[str, str]:
    """Puts each path in front of its variable."""
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1"}
    for variable, path in paths:
        environment[variable] = os.pathsep.join(filter(None, [str(path), environment.get(variable)]))
    return environment
