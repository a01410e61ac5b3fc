"""Builds the engine alone, for this interpreter. An installed graphstep runs it from the sources it ships.

usage: python -m graphstep_build.engine SCRATCH_FOLDER ENGINE_FOLDER PREBUILT_FOLDER

The last exists only in the binary wheel. Without it, what does not depend on PyTorch is compiled too.
"""

import subprocess
import sys
from pathlib import Path

from graphstep_build import toolchain
from graphstep_build.target import examine


def main(scratch: Path, engine: Path, prebuilt: Path) -> int:
    cmake, definitions = toolchain.set_up(examine(sys.executable), scratch)
    definitions |= {"GRAPHSTEP_LAYOUT": "ENGINE", "GRAPHSTEP_WINDOW": "OFF"}
    if prebuilt.is_dir():
        definitions["GRAPHSTEP_PREBUILT"] = str(prebuilt)
    source, build = Path(__file__).parents[2], scratch / "build"
    for arguments in (
        ["-S", str(source), "-B", str(build), *(f"-D{name}={value}" for name, value in definitions.items())],
        ["--build", str(build)],
        ["--install", str(build), "--prefix", str(engine), "--strip"],
    ):
        if status := subprocess.run([cmake, *arguments]).returncode:
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:4])))
