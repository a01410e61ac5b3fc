"""The engine, spoken to as docs/protocol.md describes."""

import json
import random
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from commands import load_module


@pytest.fixture
def ask():
    script = Path(shutil.which("graphstep")).parents[1] / "lib/graphstep/python/graphstep/_engine_main.py"
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as engine:

        def receive():
            magic, length, _ = struct.unpack("<4sII", engine.stdout.read(12))
            assert magic == b"\x89GSP"
            message = json.loads(engine.stdout.read(length))
            return receive() if message["type"] == "progress" else message

        def request(kind, **parameters):
            body = json.dumps({"kind": kind, "id": 1, "parameters": parameters}).encode()
            engine.stdin.write(struct.pack("<4sII", b"\x89GSP", len(body), 0) + body)
            engine.stdin.flush()
            return receive()

        assert receive() == {"type": "ready", "protocol": 1}
        yield request
    assert engine.returncode == 0


def test_seeking_in_any_order_restores_writes_and_random_numbers(here, ask):
    # Large enough that the replay leaves checkpoints on its way.
    source = here.write("""
        def forward(x):
            for _ in range(30):
                x.add_(torch.rand_like(x))
            return x
        def make():
            torch.manual_seed(0)
            return forward, (torch.zeros(1000, 1000),)
    """)
    here.check("-o", "model.gstep", "--warm-ups", "0", "--retraces", "0")
    _, (x,) = load_module(source).make()
    expected = [x.clone()[-1, -3:].tolist()] + [
        x.add_(torch.rand_like(x))[-1, -3:].tolist() for _ in range(30)
    ]

    assert ask("open", file=str(here / "model.gstep"), imports=[])["type"] == "result"
    for trips in [30, *random.Random(0).sample(range(31), 31)]:
        query = {"position": 2 * trips, "tensor": 0, "slice": "-1, -3:"}
        texts = ask("cells", query=query, window={"rows": 1, "columns": 9})["result"]["texts"]
        assert torch.tensor([float(text) for text in texts]).tolist() == expected[trips]

    figures = ask("statistics", query={"position": 60, "tensor": 0})["result"]
    assert (figures["minimum"], figures["maximum"]) == (x.min().item(), x.max().item())
    assert figures["deviation"] == pytest.approx(x.double().std(correction=0).item(), rel=1e-9)
    assert "no op 61" in ask("statistics", query={"position": 61, "tensor": 0})["error"]
    assert "no request named" in ask("dance")["error"]
