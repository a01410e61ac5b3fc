import collections
import gzip
import json
import random

import pytest
import torch
from traces import (
    COUNTS,
    GEMM,
    PUBLIC,
    events_of,
    host,
    info_of,
    needs_public,
    step,
    text_of,
    work,
    write_trace,
)

EXPECTED = json.loads((PUBLIC / "EXPECTED.json").read_text()) if PUBLIC.is_dir() else {"absent": {}}


def refusal(here, content, *arguments):
    (here / "bad").write_bytes(content.encode() if isinstance(content, str) else content)
    done = here.run("info", "bad", *arguments, status=2)
    assert done.stdout == "" and done.stderr.count("\n") == 1
    return done.stderr


def test_counts_arrows_and_caption(here):
    info = info_of(here, write_trace(here, step()))
    assert [info[key] for key in COUNTS] == [14, 3, 1, 1, 2, 130_000]
    assert info["graph_launches"] == 1 and info["skipped"] == 0 and info["warnings"] == []
    assert info["arrows"] == {"launch": 3, "wait": 2, "flow": 0}
    assert info["environment"] == "Test GPU, CUDA 12.4."
    (section,) = info["sections"]
    assert section["lanes"] == ["main thread", "stream 7", "stream 20", "idle"]
    assert (section["busy_ns"], section["overlap_ns"]) == (178_000, 22_000)
    text = here.run("info", "trace.json", status=0).stdout
    assert "gemm_kernel " in text and "relu " in text and GEMM not in text


def test_a_trace_of_this_pytorch_has_its_ops_and_their_times(here):
    layer = torch.nn.Linear(8, 8)
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True
    ) as profile:
        layer(torch.ones(2, 8)).sum().backward()
    profile.export_chrome_trace(str(here / "trace.json"))
    write_trace(here, [host("nothing", 0, 1)], "empty.json")
    diff = json.loads(here.run("diff", "trace.json", "empty.json", "--json", status=1).stdout)
    ours = {entry["full_name"]: entry["left"] for entry in diff["kernels"] if entry["left"]["count"]}
    theirs = collections.defaultdict(list)
    for event in profile.profiler.kineto_results.events():
        theirs[event.name()].append(event.duration_ns())
    assert ours == {name: {"count": len(times), "time_ns": sum(times)} for name, times in theirs.items()}
    assert info_of(here, "trace.json")["arrows"]["flow"] > 0


@needs_public
@pytest.mark.parametrize("name", EXPECTED)
def test_public_files_give_the_independent_counts(here, name):
    info = info_of(here, PUBLIC / name)
    assert {key: info[key] for key in EXPECTED[name]} == EXPECTED[name]


def complete_slices(events):
    return collections.Counter(
        (event["name"], event["ts"], event.get("dur", 0)) for event in events if event["ph"] == "X"
    )


def assert_perfetto_keeps_everything(events):
    """It drops slices that cross on a thread, and flows that lack an end or a slice to bind to."""
    open_until, spans = collections.defaultdict(list), collections.defaultdict(list)
    for event in sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"])):
        ends = open_until[event["pid"], event["tid"]]
        while ends and ends[-1] <= event["ts"]:
            ends.pop()
        assert not ends or event["ts"] + event["dur"] <= ends[-1], event
        ends.append(event["ts"] + event["dur"])
    for event in events:
        if event["ph"] in "XBb":
            spans[event["pid"], event["tid"]].append(event["ts"])
    starts = {thread: set(times) for thread, times in spans.items()}
    sources = {event["id"]: event for event in events if event["ph"] == "s"}
    assert sorted(sources) == sorted(event["id"] for event in events if event["ph"] == "f")
    assert all(event["ts"] in starts[event["pid"], event["tid"]] for event in sources.values())


@needs_public
@pytest.mark.parametrize("name", [name for name in EXPECTED if not name.startswith("dot/")])
def test_public_traces_survive_a_round_trip(here, name):
    here.run("export", PUBLIC / name, "--view", "timeline", "-o", "out.json", status=0)
    before, after = info_of(here, PUBLIC / name), info_of(here, "out.json")
    for key in (*COUNTS, "graph_launches", "duration_ns", "environment", "sections"):
        assert after[key] == before[key], key
    assert after["arrows"]["launch"] == before["arrows"]["launch"]
    exported = events_of(here / "out.json")
    assert complete_slices(events_of(PUBLIC / name)) <= complete_slices(exported)
    assert_perfetto_keeps_everything(exported)


def test_an_export_keeps_nanoseconds_of_the_time_of_day_and_crossing_slices(here):
    events = [*step(), host("crosses", 1020, 400), host("late", 1700, 0.001)]
    text = text_of(events).replace('"ts": 1', '"ts": 1700000000001').replace("0001700,", "0001700.123,")
    (here / "trace.json").write_text(text)
    here.run("export", "trace.json", "--view", "timeline", "-o", "out.json", status=0)
    exported = events_of(here / "out.json")
    assert complete_slices(exported) == complete_slices(events_of(here / "trace.json"))
    assert '"ts":1700000000001700.123' in (here / "out.json").read_text()
    assert sum(event["ph"] == "s" for event in exported) == 5
    assert next(event for event in exported if event["name"] == "aten::mm")["args"] == events[1]["args"]
    assert_perfetto_keeps_everything(exported)
    assert info_of(here, "out.json") == info_of(here, "trace.json")


def test_a_captures_export_imports_with_its_sections_and_methods(here, saved):
    here.run("export", saved / "model.gstep", "--view", "timeline", "-o", "out.json", status=0)
    trace, info = json.loads((here / "out.json").read_text()), info_of(here, "out.json")
    assert info["slices"] == sum(event["ph"] == "X" for event in trace["traceEvents"])
    assert {section["name"]: section["method"] for section in info["sections"]} | {
        "environment": info["environment"]
    } == trace["otherData"]
    assert [section["name"] for section in info["sections"]] == ["Eager, no probes", "Eager", "Replay"]


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("bom.json", lambda text: text.encode("utf-8-sig")),
        ("powershell.json", lambda text: text.encode("utf-16")),
        ("crlf.json", lambda text: text.replace("\n", "\r\n").encode()),
        ("TRACE.JSON.GZ", lambda text: gzip.compress(text.encode("utf-8-sig"))),
        ("not-packed.json.gz", str.encode),
        ("packed.gstep", lambda text: gzip.compress(text.encode())),
        (
            "two members.dot",
            lambda text: gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()),
        ),
        (
            "floats.json",
            lambda text: json.dumps(
                json.loads(text, parse_int=float) | {"cuda_runtime_version": 12040}
            ).encode(),
        ),
        ("ü 図@1.txt", lambda text: ("\n  " + json.dumps(json.loads(text))).encode()),
    ],
)
def test_how_a_file_is_saved_changes_nothing(here, name, spell):
    events = [*step(), host("größe 図", 1001, 1)]
    (here / name).write_bytes(spell(text_of(events)))
    assert info_of(here, name) == info_of(here, write_trace(here, events))
    here.run("diff", name, "trace.json", status=0)


def test_many_batches_with_text_that_looks_like_the_gap_between_events(here):
    chance = random.Random(0)
    tricky = ['},{"ph":"X"}', "\\", '"', "]", "a" * 70_000]
    events = [
        work(
            chance.choice(tricky) if n % 50 == 0 else "k",
            3 * n,
            2,
            n + 1,
            note=[{"a": 1}, {"b": "},{"}][: n % 3],
        )
        for n in range(3000)
    ]
    (here / "trace.json").write_text(json.dumps({"traceEvents": events, "after": [{"a": 1}, {"b": 2}]}))
    info = info_of(here, "trace.json")
    assert (info["kernels"], info["kernel_time_ns"], info["warnings"]) == (3000, 6_000_000, [])


def test_a_trace_that_is_cut_anywhere_opens_up_to_the_cut(here):
    lines = [json.dumps(event) for event in step()]
    text = '{"traceEvents": [\n' + ",\n".join(lines) + '\n], "traceName": "x"}'
    for cut in range(text.index(lines[1]), len(text), 37):
        (here / "cut.json").write_text(text[:cut])
        done = here.run("info", "cut.json", "--json", status=0)
        info = json.loads(done.stdout)
        assert info["slices"] == sum(line in text[:cut] for line in lines)
        assert f"cut short at line {text[:cut].count(chr(10)) + 1}," in info["warnings"][0]
        assert "warning" in done.stderr


def test_a_cut_gzip_stream_opens_and_a_damaged_one_does_not(here):
    packed = gzip.compress(text_of([work("k", 3 * n, 2, n + 1) for n in range(5000)]).encode())
    (here / "cut.gz").write_bytes(packed[: len(packed) // 2])
    info = info_of(here, "cut.gz")
    assert 2000 < info["kernels"] < 3000 and "cut short" in info["warnings"][0]
    assert "damaged" in refusal(here, packed[:-8] + bytes(4) + packed[-4:])


def test_an_instant_of_the_whole_trace_is_no_process(here):
    end = {"ph": "i", "s": "g", "name": "Record Window End", "pid": "", "tid": "", "ts": 9000}
    memory = {"Device Id": 0, "Total Allocated": 512, "Total Reserved": 2048}
    totals = {"ph": "i", "s": "t", "name": "[memory]", "pid": 9, "tid": 9, "ts": 1010, "args": memory}
    info = info_of(here, write_trace(here, [*step(), end, totals]))
    assert info["duration_ns"] == 300_000
    assert {"main thread", "GPU 0 bytes allocated", "GPU 0 bytes reserved"} < set(
        info["sections"][0]["lanes"]
    )


def test_skipped_events_are_counted_by_reason(here):
    odd = [
        {"ph": "C", "name": "memory", "ts": 1, "args": {"bytes": "many"}},
        {"ph": "X", "name": "timeless"},
        {"ph": "X", "name": "too late", "ts": 1e30, "dur": 1},
        {"ph": "X", "name": "odd", "ts": 1, "dur": "long"},
        {"ph": "E", "ts": 1, "pid": 5},
        {"ph": "?", "ts": 1},
        {"ph": "B", "name": "never ends", "ts": 1100, "pid": 6},
    ]
    done = here.run("info", write_trace(here, step() + odd), "--json", status=0)
    info = json.loads(done.stdout)
    assert info["skipped_by_reason"] == {
        "a counter with no number": 1,
        "no usable time": 2,
        "no usable duration": 1,
        "an end with no beginning": 1,
        "unknown phase": 1,
    }
    assert (info["slices"], info["skipped"]) == (14, 6)
    assert "6 events were skipped" in done.stderr and "1 event began and never ended" in done.stderr


def test_work_whose_time_was_lost_does_not_stretch_the_trace(here):
    later = [event | {"ts": event["ts"] + 10**12} for event in step()]
    info = info_of(here, write_trace(here, [*later, work("lost", 0, 0, 5)]))
    assert (info["kernels"], info["duration_ns"]) == (4, 300_000) and "had time 0" in info["warnings"][0]


def test_merged_processes_get_no_wrong_arrows_or_pairs(here):
    second = [event | {"pid": 10} for event in step() if event["pid"] == 9]
    edges = [("b", 9, 1000), ("b", 10, 1010), ("e", 9, 1020), ("e", 10, 1100)]
    local = [
        {"ph": ph, "name": f"in {pid}", "pid": pid, "ts": ts, "id2": {"local": "0x1"}}
        for ph, pid, ts in edges
    ]
    info = info_of(here, write_trace(here, step() + second + local))
    assert info["arrows"]["launch"] == 0 and "merged" in info["warnings"][0]
    here.run("export", "trace.json", "--view", "timeline", "-o", "out.csv", status=0)
    assert ',0,20,0,async,"in 9"' in (here / "out.csv").read_text()


def test_a_trace_of_counters_alone_opens_and_says_so(here):
    info = info_of(here, write_trace(here, [{"ph": "C", "name": "memory", "ts": 1}]))
    assert (info["slices"], info["skipped"], info["warnings"]) == (0, 1, ["there are no slices to show"])
    here.run("info", "trace.json", status=0)


def test_what_the_profiler_writes_and_json_forbids_is_mended(here):
    event = b'{"ph":"X","name":"%s","ts":1,"dur":2,"args":{"blocks per SM":inf,"loss":NaN}}'
    names = [rb"C:\Users\me\model.py(3): forward", b"caf\xe9", b"two\nlines", b"plain"]
    (here / "trace.json").write_bytes(b"[" + b",".join(event % name for name in names) + b"]")
    info = info_of(here, "trace.json")
    assert info["slices"] == 4 and info["warnings"][0].startswith("3 events had bytes")
    here.run("export", "trace.json", "--view", "timeline", "-o", "out.json", status=0)
    exported = [event for event in events_of(here / "out.json") if event["ph"] == "X"]
    assert [event["name"] for event in exported] == [names[0].decode(), "caf\ufffd", "two lines", "plain"]
    assert exported[0]["args"] == {"blocks per SM": "inf", "loss": "NaN"}


GOOD = '{"ph": "X", "name": "a", "ts": 1, "dur": 1}'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'[{GOOD},\n {{"ph": "X", "name": "a" "ts": 1}}]', "line 2, column 26: a comma"),
        (f"[{GOOD}\n{GOOD}]", "line 2, column 1: expected a comma"),
        (f"[{GOOD},\n\n  oops, {GOOD}]", "line 3, column 3: expected an event"),
        ("[" + f"{GOOD},\n" * 9000 + '{"ph" "X"}]', "line 9001, column 7"),
        (f"[{GOOD}] more", "line 1, column 47: more follows"),
        ('{"name": "package", "version": 1}', 'no "traceEvents"'),
        ('{"traceEvents": 5}', "line 1, column 17: expected a list"),
        ('{"traceEvents": []}', "no trace events"),
        ('{"traceEvents": [{"ph": "X", "na', "no trace events; it is cut short at line 1, column 33"),
        ('[{"id": 1}, {"id": 2}]', "no trace events"),
        ("name,ts,dur\n", 'begins with "name,ts,dur"'),
        (b"\x28\xb5\x2f\xfd1234", "zstd"),
        ("[" * 100_000, "line 1, column 202: values nest deeper"),
        ('{"a": ' * 100_000, "deeper than the limit of 200"),
        (f'[{{"args": {{"a": {"[" * 300}{"]" * 300}}}}}, {GOOD}, {GOOD}]', "deeper than the limit of 200"),
        ('[{"name": "' + "a" * 20_000_000, "longer than the limit of 16 MiB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_anything_else_is_refused_with_its_position(here, content, cause):
    assert cause in refusal(here, content)


def test_the_limits_on_size_and_expansion(here):
    assert "more than 300 times" in refusal(
        here, gzip.compress(b"[") + gzip.compress(b" " * 10_000_000) * 400
    )
    with (here / "huge").open("wb") as file:
        file.write(b"[")
        file.truncate(33_000_000_000)
    assert "the limit is 32.0 GB" in here.run("info", "huge", status=2).stderr


def test_diff_compares_kernels_by_count_and_by_time(here):
    write_trace(here, step(), "a.json")
    here.run("diff", "a.json", write_trace(here, step(gemm_us=41), "noise.json"), status=0)
    here.run("diff", "a.json", "noise.json", "--rtol", 0.01, status=1)
    slower = here.run("diff", "a.json", write_trace(here, step(gemm_us=60), "b.json"), "--json", status=1)
    diff = json.loads(slower.stdout)
    assert diff["counts"] == {"count": 0, "time": 1}
    assert diff["kernels"][0] == {
        "name": "gemm_kernel",
        "full_name": GEMM,
        "kind": "kernel",
        "left": {"count": 1, "time_ns": 40_000},
        "right": {"count": 1, "time_ns": 60_000},
        "count_differs": False,
        "time_differs": True,
    }
    more = here.run(
        "diff", "a.json", write_trace(here, [*step(), work("extra", 1300, 0, 9)], "c.json"), status=1
    )
    assert "extra" in more.stdout and "1 differ in count" in more.stdout


def test_a_trace_is_not_taken_for_a_capture(here, saved):
    write_trace(here, step())
    assert (
        "two captures or two traces" in here.run("diff", "trace.json", saved / "model.gstep", status=2).stderr
    )
    assert "not a graphstep capture" in here.run("replay", "trace.json", "--save", "out", status=2).stderr
    assert "no runs" in here.run("diff", "trace.json@2", "trace.json", status=2).stderr
    assert "no graph" in here.run("export", "trace.json", "--view", "graph", "-o", "g.json", status=2).stderr


def test_flows_match_by_name_and_async_events_by_scope(here):
    def event(phase, thread, time, name, **fields):
        return {"ph": phase, "pid": 1, "tid": thread, "ts": time, "cat": "c", "name": name, **fields}

    events = [event("X", 1 + n // 2, 10 * n, name, dur=5) for n, name in enumerate(["a", "b", "a2", "b2"])]
    events[0]["args"] = {"device": "camera 2", "context": "login"}
    events += [event("s", 1, 1, "a", id=1), event("s", 1, 11, "b", id=1)]
    events += [event("f", 2, 21, "a", id=1, bp="e"), event("f", 2, 31, "b", id=1, bp="e")]
    for scope, start, end in (("x", 0, 20), ("y", 10, 40)):
        events += [
            event("b", 1, start, scope, id=7, scope=scope),
            event("e", 1, end, scope, id=7, scope=scope),
        ]
    job = {"rank": "3", "world_size": "4"}
    (here / "trace.json").write_text(json.dumps({"distributedInfo": job, "traceEvents": events}))
    assert "rank 3 of 4" in info_of(here, "trace.json")["environment"]
    here.run("export", "trace.json", "--view", "timeline", "-o", "out.json", status=0)
    exported = json.loads((here / "out.json").read_text())
    assert exported["distributedInfo"] == {"rank": 3, "world_size": 4}
    times = collections.defaultdict(list)
    for found in exported["traceEvents"]:
        if found["ph"] in "sfbe":
            times[found["id"]].append(found["ts"])
    assert sorted(times.values()) == [[0, 20], [0, 20], [10, 30], [10, 40]]
    assert events[0]["args"] in [found.get("args") for found in exported["traceEvents"]]


@pytest.mark.parametrize("content", [b"\x7fELF\x02\x01\x01\x00", b"\x89PNG\r\n", b"\x80\x00\x95model"])
def test_a_binary_file_is_not_quoted(here, content):
    assert refusal(here, content).endswith("it is binary, or text in an unknown encoding\n")
