"""Engines that an installed graphstep builds on first use, for an interpreter that its own does not fit."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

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
    end = "\r" if fraction < 1 and sys.stderr.isatty() else "\n"
    print(f"graphstep: {stage}: {fraction:.0%}", end=end, file=sys.stderr, flush=True)


def follow_build(output: IO[str], report: Callable[[str, float], None], every_s: float) -> list[str]:
    """Returns the build's lines. A step can take a minute, so the time is reported too."""
    lines: list[str] = []
    reader = threading.Thread(target=lambda: lines.extend(output), daemon=True)
    reader.start()
    began = time.monotonic()
    while reader.is_alive():
        reader.join(every_s)
        steps = [step for line in lines[:] if (step := re.match(r"\[(\d+)/(\d+)\] (?!Re-checking)", line))]
        fraction = int(steps[-1][1]) / int(steps[-1][2]) if steps else 0
        report(f"{STAGE} ({time.monotonic() - began:.0f} s)", fraction if reader.is_alive() else 1)
    return lines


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
        assert builder.stdin is not None and builder.stdout is not None
        try:
            every_s = 1 if on_progress or sys.stderr.isatty() else 15
            lines = follow_build(builder.stdout, on_progress or print_progress, every_s)
        finally:
            # Its output cannot be closed while it is being read, so after an interrupt it must end first.
            builder.stdin.close()
    if not folder.is_dir():
        log = Path(f"{folder}.log")
        raise NoEngineError(
            f"building one failed: {cause_in(lines)}." + (f" See {log}" if log.exists() else "")
        )
    return str(folder)
