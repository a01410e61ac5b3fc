"""The process that builds an engine into the cache: one at a time, and whole or not at all.

usage: python _engine_builder.py SOURCES.tar.gz ENGINE_FOLDER
"""

import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
from pathlib import Path


def stop_when_stdin_closes() -> None:
    while os.read(0, 1):
        pass
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def compile_engine(sources: Path, scratch: Path, log: Path) -> bool:
    with tarfile.open(sources) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(scratch)
    folders = [scratch, scratch / "engine", sources.with_name("prebuilt")]
    with (
        log.open("wb", buffering=0) as log_file,
        subprocess.Popen(
            [sys.executable, "-u", "-m", "graphstep_build.engine", *folders],
            cwd=scratch / "graphstep/build_backend",
            env=os.environ | {"TMPDIR": str(scratch), "NINJA_STATUS": "[%f/%t] ", "PYTHONSAFEPATH": ""},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as build,
    ):
        assert build.stdout is not None
        try:
            for line in build.stdout:
                log_file.write(line)
                with contextlib.suppress(BrokenPipeError):
                    os.write(1, line)
        except BaseException:
            os.killpg(build.pid, signal.SIGTERM)
            # The output ends once Ninja has stopped its compilers, and nothing writes to the folder any more.
            build.stdout.read()
            raise
    return build.returncode == 0


def main(sources: Path, engine: Path) -> None:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(1))
    threading.Thread(target=stop_when_stdin_closes, daemon=True).start()
    engine.parent.mkdir(parents=True, exist_ok=True)
    scratch, log = Path(f"{engine}.building"), Path(f"{engine}.log")
    with open(f"{engine}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if engine.is_dir():
            return
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            if compile_engine(sources, scratch, log):
                (scratch / "engine").rename(engine)
                log.unlink()
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
