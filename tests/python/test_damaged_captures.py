"""A capture that was cut or had a bit flipped gives a refusal or the intact answer, never other numbers."""

import collections
import contextlib
import random
import sqlite3

from capture_format import CaptureFile
from engine_client import Refusal

MODEL = """
    def make():
        torch.manual_seed(0)
        layers = nn.Linear(64, 96), nn.BatchNorm1d(96), nn.Dropout(), nn.Linear(96, 4)
        return nn.Sequential(*layers), (torch.randn(8, 64),)
"""
PIECE = 32


def places_of_saved_tensors(file):
    """Offsets in the file of what the main run starts from, found by the contents of its blobs."""
    with contextlib.closing(sqlite3.connect(file)) as database:
        capture = CaptureFile(file)
        keys = [storage["blob"] for storage in capture.rows("storages")] + capture.rows("generators")
        blobs = [blob for key, blob in database.execute("SELECT key, bytes FROM blobs") if key in keys]
    whole = file.read_bytes()
    pieces = ([blob[start : start + PIECE] for start in range(0, len(blob), PIECE)] for blob in blobs)
    starts = (
        [whole.find(piece) for piece in own if len(piece) == PIECE == PIECE * whole.count(piece)]
        for own in pieces
    )
    return [own for own in starts if own]


def damaged_copies(file):
    intact, chance = file.read_bytes(), random.Random(0)

    def flipped(place):
        copy = bytearray(intact)
        copy[place] ^= 1 << chance.randrange(8)
        return copy

    for length in [*range(0, len(intact), 16384), *chance.sample(range(len(intact)), 150)][:150]:
        yield "cut", intact[:length]
    for place in range(100):
        yield "header", flipped(place)
    for place in chance.sample(range(len(intact)), 100):
        yield "anywhere", flipped(place)
    for place in chance.sample([place for place, byte in enumerate(intact) if byte], 450):
        yield "in use", flipped(place)
    tensors = places_of_saved_tensors(file)
    assert len(tensors) >= 2  # SQLite may leave stale copies of the small ones, which then have no one place
    for number in range(200):
        yield "tensor", flipped(chance.choice(tensors[number % len(tensors)]) + chance.randrange(PIECE))


def test_a_thousand_damaged_captures(debug, engine, here):
    intact = debug(MODEL, retraces=1).file
    file, outputs = here / "copy.gstep", here / "out.safetensors"

    def info():
        done = here.run("info", file, "--json")
        assert done.returncode == 0 or (done.returncode == 2 and file.name in done.stderr), done.stderr
        return None if done.returncode else done.stdout

    def replay():
        try:
            engine.open(file, inputs={"in_turn": True}, replays=2)
            engine.ask("replay", until="", staged=outputs, name=outputs)
        except Refusal as refusal:
            assert file.name in str(refusal)
            return None
        return outputs.read_bytes()

    file.write_bytes(intact.read_bytes())
    answers = {info: info(), replay: replay()}
    assert all(answers.values())
    tried, refused = collections.Counter(), collections.Counter()
    for damage, contents in damaged_copies(intact):
        file.unlink()
        file.write_bytes(contents)
        tried[damage] += 1
        for ask, expected in answers.items():
            answer = ask()
            assert answer in (None, expected), (damage, tried[damage])
            refused[ask, damage] += answer is None

    assert tried.total() == 1000
    assert refused[info, "cut"] == refused[replay, "cut"] == tried["cut"]
    # Opening reads no weights, so only a replay can notice.
    assert (refused[info, "tensor"], refused[replay, "tensor"]) == (0, tried["tensor"])
    assert 0 < refused[info, "in use"] < refused[replay, "in use"]
    assert sorted(path.suffix for path in here.folder.iterdir() if path.is_file()) == [
        ".gstep",
        ".gstep",
        ".py",
        ".safetensors",
    ]
