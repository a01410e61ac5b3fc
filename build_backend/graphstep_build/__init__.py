"""Builds graphstep against the PyTorch that an environment already has. `backend` is what pip calls."""

import sys

if sys.version_info < (3, 11) or sys.platform != "linux":
    sys.exit("graphstep needs Linux and Python 3.11 or later, and this is " + sys.version.split()[0])


class BuildError(SystemExit):
    """Ends the build with a sentence and no traceback."""

    def __init__(self, problem: str) -> None:
        super().__init__("graphstep cannot be built: " + problem)
