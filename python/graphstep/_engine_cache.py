"""Engines that an installed graphstep builds on first use, for an interpreter that its own does not fit."""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from graphstep._installation import Installation, cache_folder

STAGE = "Building the engine for this PyTorch"


class NoEngineError(Exception):
    pass


def engine_folder(installation: Installation, here: dict[str, str]) -> Path:
    # The environment counts, because an engine may link its libraries.
    digest = hashlib.sha256(json.dumps([installation.sources, here, os.path.realpath(sys.prefix)]).encode())
    return cache_folder() / "engines" / f"torch-{here['torch']}-{digest.hexdigest()[:12]}"


def builders_variables(package: str) -> dict[str, str]:
    """Without the hook of `graphstep run`, which would have the build's own Pythons wait for the engine."""
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    kept = [folder for folder in folders if folder and not Path(folder).is_relative_to(package)]
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, kept))}


def cause_in(lines: list[str]) -> str:
    causes = (re.search(r"graphstep cannot be built: (.*)|(.*\berror: .*)", line) for line in lines)
    found = next(
        (cause[1] or cause[2] for cause in causes if cause), lines[-1] if lines else "it was stopped"
    )
    return found.strip().rstrip(".")


def print_progress(stage: str, fraction: float) -> None:
    """On a terminal the line is written over."""
    if fraction >= 0:
        end = "\r" if fraction < 1 and sys.stderr.isatty() else "\n"
        print(f"graphstep: {stage}: {fraction:.0%}", end=end, file=sys.stderr, flush=True)


def cached_engine(
    installation: Installation,
    here: dict[str, str],
    reason: str,
    on_progress: Callable[[str, float], None] | None,
) -> str:
    folder = engine_folder(installation, here)
    if folder.is_dir():
        return str(folder)
    if os.environ.get("GRAPHSTEP_BUILD_ENGINE") == "0":
        raise NoEngineError(
            "GRAPHSTEP_BUILD_ENGINE=0 forbids building one. Choose another interpreter with --python."
        )
    print(
        f"graphstep: {reason}. Building one that fits in {folder}, which takes a minute or more, once.",
        file=sys.stderr,
        flush=True,
    )
    report = on_progress or print_progress
    report(STAGE, -1)
    lines = []
    # The builder stops when its stdin closes, which happens however this process ends.
    with subprocess.Popen(
        [
            sys.executable,
            "-I",
            str(Path(__file__).with_name("_engine_builder.py")),
            installation.archive(),
            str(folder),
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env=builders_variables(installation.package),
        start_new_session=True,
    ) as builder:
        assert builder.stdout is not None
        for line in builder.stdout:
            lines.append(line)
            if step := re.match(r"\[(\d+)/(\d+)\] ", line):
                report(STAGE, int(step[1]) / int(step[2]))
    if not folder.is_dir():
        log = Path(f"{folder}.log")
        raise NoEngineError(
            f"building one failed: {cause_in(lines)}." + (f" See {log}" if log.exists() else "")
        )
    return str(folder)
