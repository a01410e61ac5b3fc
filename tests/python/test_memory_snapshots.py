"""PyTorch's memory snapshots, which are pickles."""

import collections
import gzip
import json
import os
import pickle

import pytest
from commands import needs_cuda_build
from traces import PUBLIC, info_of, needs_public

MB = 1_000_000


def snapshot():
    frames = [
        {"filename": "??", "line": 0, "name": "torch::unwind"},
        {"filename": "C:\\env\\site-packages\\torch\\nn\\modules\\linear.py", "line": 9, "name": "forward"},
        {"filename": "C:\\work\\naïve.py", "line": 12, "name": "step"},
    ]
    base = 0x7F0000000000

    def event(action, offset, size):
        return {"action": action, "addr": base + offset, "size": size, "stream": 1 << 40, "frames": frames}

    def segment(offset, pool, *blocks):
        blocks = [{"size": size, "state": state, "frames": []} for size, state in blocks]
        total = sum(block["size"] for block in blocks)
        place = {"device": 1, "address": base + offset, "total_size": total}
        return place | {"stream": 0, "segment_pool_id": pool, "is_expandable": False, "blocks": blocks}

    history = [
        event("free_requested", 4 * MB, 3 * MB),
        event("segment_alloc", 20 * MB, 20 * MB),
        event("alloc", 20 * MB, 8 * MB),
        {"action": "oom", "size": 900 * MB, "device_free": 5, "frames": frames},
        event("free_completed", 4 * MB, 3 * MB),
    ]
    segments = [
        segment(0, (0, 0), (4 * MB, "active_allocated"), (6 * MB, "inactive")),
        segment(20 * MB, (0, 3), (8 * MB, "active_allocated"), (12 * MB, "inactive")),
    ]
    return {"segments": segments, "device_traces": [[], history], "settings": {"share": 0.5, "none": None}}


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_the_state_and_the_history(here, protocol):
    (here / "m.pickle").write_bytes(pickle.dumps(snapshot(), protocol))
    info = info_of(here, "m.pickle")
    assert [info[key] for key in ("segments", "reserved_bytes", "allocated_bytes")] == [2, 30 * MB, 12 * MB]
    assert info["devices"] == [
        {"device": 1, "events": 5, "blocks": 3, "peak_bytes": 15 * MB, "out_of_memory": 1}
    ]
    assert [pool["allocated_bytes"] for pool in info["pools"]] == [4 * MB, 8 * MB]
    text = " ".join(here.run("info", "m.pickle", status=0).stdout.split())
    assert "naïve.py:12 in step private pool (0, 3) stream 0x10000000000 1 8.00 MB" in text
    assert "out of memory 1 time, first at event 4, when naïve.py:12 in step asked for 900 MB" in text


def test_a_gzipped_list_of_segments(here):
    (here / "m").write_bytes(gzip.compress(pickle.dumps(snapshot()["segments"])))
    assert info_of(here, "m")["reserved_bytes"] == 30 * MB


class Harmful:
    def __reduce__(self):
        return os.mkdir, ("harmed",)


def nested(levels):
    return b"\x80\x04" + b"]" * levels + b"a" * (levels - 1) + b"."


def repeating():
    segment = {"address": 0, "total_size": 0, "blocks": [{"size": 0, "state": "inactive"}] * 20_000}
    return pickle.dumps({"segments": [segment] * 20_000})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps({"segments": [Harmful()]}), "it names posix.mkdir"),
        (pickle.dumps({"segments": [Harmful()]}, 2), "it names posix.mkdir"),
        (pickle.dumps(collections.OrderedDict(segments=[])), "names collections.OrderedDict"),
        (pickle.dumps({"weights": [1.5]}), "no list of segments"),
        (pickle.dumps([1, 2]), 'no usable "address"'),
        (pickle.dumps(snapshot())[:-200], "cut short"),
        (b"\x80\x04X\xff\xff\xff\xff", "cut short"),
        (b"\x80\x04]r\xff\xff\xff\x7f.", "damaged pickle"),
        (nested(100_000), "limit of 100 levels"),
        (repeating(), "repeats its own lists"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_refused(here, content, cause):
    (here / "m.pickle").write_bytes(content)
    assert cause in here.run("info", "m.pickle", status=2).stderr
    assert os.listdir(here.folder) == ["m.pickle"]


def test_a_file_past_the_limit_is_refused(here):
    with (here / "m.pickle").open("wb") as file:
        file.write(b"\x80\x04")
        file.truncate(3_000_000_000)
    assert "limit of 2.00 GB" in here.run("info", "m.pickle", status=2).stderr


@needs_cuda_build
def test_what_pytorchs_own_allocator_writes(here):
    here.run_program(
        """
        import json
        torch.cuda.memory._record_memory_history(stacks="python")
        x = torch.ones(1000, 1000, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = (x * 2).sin()
        torch.cuda.memory._dump_snapshot("m.pickle")
        stats = torch.cuda.memory_stats()
        now = [stats[f"{key}.all.current"] for key in ("segment", "reserved_bytes", "allocated_bytes")]
        json.dump([*now, stats["requested_bytes.all.peak"]], open("own.json", "w"))
        """,
        status=0,
    )
    info = info_of(here, "m.pickle")
    ours = [
        info["segments"],
        info["reserved_bytes"],
        info["allocated_bytes"],
        info["devices"][0]["peak_bytes"],
    ]
    assert ours == json.loads((here / "own.json").read_text())
    assert info["pools"][1]["allocated_bytes"] >= 4 * MB


@needs_public
def test_public_snapshots(here):
    for name, expected in json.loads((PUBLIC / "memory/EXPECTED.json").read_text()).items():
        info = info_of(here, PUBLIC / "memory" / name)
        assert {key: info[key] for key in expected} == expected
