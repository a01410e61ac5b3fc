"""Speaks to an engine as docs/protocol.md describes. The tests use it too."""

import json
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

HEADER = struct.Struct("<4sII")
MAGIC = b"\x89GSP"


class Refusal(Exception):
    """The engine's error. For an op that failed, `result` says which."""

    def __init__(self, message: str, result: Any) -> None:
        super().__init__(message)
        self.result = result


class Engine:
    def __init__(self, python: str = sys.executable, environment: dict[str, str] | None = None) -> None:
        command = shutil.which("graphstep")
        assert command, "graphstep is not on PATH"
        script = Path(command).parents[1] / "lib/graphstep/python/graphstep/_engine_main.py"
        self.process = subprocess.Popen(
            [python, script], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.scenario: dict[str, Any] = {}
        self.payload = b""
        self.last_id = 0
        assert self.receive()["type"] == "ready"

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.communicate()

    def send(self, body: dict[str, Any]) -> None:
        assert self.process.stdin
        text = json.dumps(body, default=str).encode()
        self.process.stdin.write(HEADER.pack(MAGIC, len(text), 0) + text)
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        magic, length, payload_length = HEADER.unpack(self.process.stdout.read(HEADER.size))
        assert magic == MAGIC
        message = json.loads(self.process.stdout.read(length))
        self.payload = self.process.stdout.read(payload_length)
        return message

    def ask(self, kind: str, **parameters: Any) -> Any:
        self.last_id += 1
        self.send({"kind": kind, "id": self.last_id, "parameters": {"scenario": self.scenario, **parameters}})
        while (message := self.receive())["type"] == "progress":
            pass
        if message["type"] == "error":
            raise Refusal(message["error"], message.get("result"))
        return message["result"]

    def open(self, file: Path, **scenario: Any) -> None:
        self.ask("open", file=file, imports=[])
        self.scenario = scenario
