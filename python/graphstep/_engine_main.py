"""The script that the client starts. It says why the engine cannot run here, or hands over to it.

Old interpreters must get as far as the version check, so the syntax here is plain.
"""

import gc
import importlib.util
import json
import os
import signal
import struct
import sys

PACKAGE = os.path.dirname(os.path.abspath(__file__))
USERS_STDIN = 3


def take_protocol_descriptors() -> "tuple[int, int]":
    """Moves the protocol off stdin and stdout, so that the model can use both."""
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(2, 1)
    try:
        if USERS_STDIN in (requests, replies):
            raise OSError
        os.dup2(USERS_STDIN, 0)
        os.close(USERS_STDIN)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return requests, replies


def import_package() -> None:
    """Not by way of sys.path: the folder around the package may hold another environment's PyTorch."""
    if os.path.isfile(os.path.join(sys.path[0], os.path.basename(__file__))):
        del sys.path[0]
    spec = importlib.util.spec_from_file_location("graphstep", os.path.join(PACKAGE, "__init__.py"))
    assert spec is not None and spec.loader is not None
    sys.modules["graphstep"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["graphstep"])


def send(replies: int, **message: object) -> None:
    body = json.dumps(message).encode()
    os.write(replies, b"\x89GSP" + struct.pack("<II", len(body), 0) + body)


def main() -> None:
    # Ctrl+C reaches the whole process group, and it is the client that decides what follows.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    requests, replies = take_protocol_descriptors()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    import_package()

    from graphstep._engine import own_startup_problem

    # PyTorch's objects live as long as the process, and searching them for cycles slows its start and end.
    gc.disable()
    error = own_startup_problem(
        lambda stage, fraction: send(replies, type="starting", stage=stage, fraction=fraction)
    )
    gc.freeze()
    gc.enable()
    if error:
        send(replies, type="fatal", error=error)
        sys.exit(2)

    from graphstep import _native, _virtual_gpu
    from graphstep._compiled import watch

    watch.install(in_own_process=True)
    if _virtual_gpu.is_active():
        _virtual_gpu.install()
        _virtual_gpu.hide_until_used()
    _native.serve(requests, replies)


if __name__ == "__main__":
    main()
