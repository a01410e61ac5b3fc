"""Speaking to a replay engine, as the window does. docs/protocol.md describes that."""

import json
import os
import struct
import subprocess
import sys
import weakref
from typing import Any

from graphstep._api.command import ReplayError, own_environment
from graphstep._installation import PACKAGE

_HEADER = struct.Struct("<4sII")
_MAGIC = b"\x89GSP"


def _end(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:
        process.kill()
        process.communicate()


class EngineClient:
    """The engine is another process, so a replay cannot crash the caller or change its settings."""

    def __init__(self) -> None:
        script = os.path.join(PACKAGE, "_engine_main.py")
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            [sys.executable, script], stdin=pipe, stdout=pipe, env=own_environment()
        )
        self.close = weakref.finalize(self, _end, self._process, os.getpid())
        self._requests = 0
        self._receive()

    def ask(self, kind: str, **parameters: Any) -> Any:
        assert self._process.stdin
        self._requests += 1
        body = json.dumps({"kind": kind, "id": self._requests, "parameters": parameters}).encode()
        try:
            self._process.stdin.write(_HEADER.pack(_MAGIC, len(body), 0) + body)
            self._process.stdin.flush()
            reply = self._receive()
        except BaseException:
            # After Ctrl+C, the reply that is still to come would be taken for the next request's.
            self.close()
            raise
        if reply["type"] == "error":
            raise ReplayError(reply["error"])
        return reply["result"]

    def _receive(self) -> Any:
        assert self._process.stdout
        # Whatever Python prints as it starts comes before the first frame.
        header = b""
        while more := self._process.stdout.read(_HEADER.size - len(header)):
            header += more
            if not header.startswith(_MAGIC) or len(header) < _HEADER.size:
                header = header[1:]
                continue
            _, length, payload_length = _HEADER.unpack(header)
            message, header = json.loads(self._process.stdout.read(length + payload_length)[:length]), b""
            if message["type"] == "fatal":
                raise ReplayError(message["error"])
            if message["type"] not in ("starting", "progress"):
                return message
        raise ReplayError(f"the replay's process has ended, with status {self._process.wait()}")
