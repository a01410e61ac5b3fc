"""The SQLite exports of Nsight Systems."""

import contextlib
import json
import shlex
import sqlite3

import pytest
from nsight import COLUMNS, write_export
from traces import COUNTS, PUBLIC, events_of, info_of, needs_public


def test_processes_keep_their_own_launches_and_gpus(here):
    info = info_of(here, write_export(here / "two.sqlite", [(100, 0), (200, 1)]))
    counts = [info[key] for key in ("kernels", "memcpys", "memsets", "graph_launches", "kernel_time_ns")]
    assert counts == [8, 2, 2, 4, 2100]
    assert info["arrows"] == {"launch": 8, "wait": 2, "flow": 0} and not info["warnings"]
    assert info["environment"] == "Test GPU, Nsight Systems."
    assert [section["name"] for section in info["sections"]] == ["process 100", "process 200"]
    lanes = ["main thread", "NVTX ranges", "GPU 1 stream 7", "GPU 1 stream 9", "idle"]
    assert info["sections"][1]["lanes"] == lanes
    assert info["sections"][1]["busy_ns"] == 700 + 100 + 250 + 1000 + 200


def test_an_export_keeps_everything_and_says_where_a_node_was_captured(here):
    name = write_export(here / "two.sqlite", [(100, 0), (200, 1)])
    here.run("export", name, "--view", "timeline", "-o", "out.json", status=0)
    events = events_of(here / "out.json")
    places = [event["args"]["captured in"] for event in events if "captured in" in event["args"]]
    assert places == ["layer of 100 > attention", "layer of 100", "layer of 200 > attention", "layer of 200"]
    assert [event["args"]["sizes"] for event in events if event["name"] == "aten::mm"] == ["[[2, 3]]"] * 2
    assert [event["args"]["value"] for event in events if event["name"] == "SMs Active"] == [20, 95]
    before, after = info_of(here, name), info_of(here, "out.json")
    assert [before[key] for key in (*COUNTS, "arrows")] == [after[key] for key in (*COUNTS, "arrows")]
    here.run("diff", name, "out.json", status=0)
    here.run("diff", name, write_export(here / "one.sqlite"), status=1)


def test_any_table_or_column_may_be_absent(here):
    kernels = "CUPTI_ACTIVITY_KIND_KERNEL"
    parts = [*COLUMNS, *(f"{table}.{name}" for table, names in COLUMNS.items() for name in names.split())]
    for part in parts:
        info = info_of(here, write_export(here / "part.sqlite", without=[part]))
        has_kernels = part not in (kernels, f"{kernels}.start", f"{kernels}.end")
        assert info["kernel_time_ns"] == (1050 if has_kernels else 0), part
        assert len(info["sections"]) == 1, part


def test_a_cut_file_is_refused(here):
    whole = (here / write_export(here / "cut.sqlite")).read_bytes()
    for size in (20, 5000, len(whole) - 4096):
        (here / "cut.sqlite").write_bytes(whole[:size])
        assert "cut.sqlite is damaged or cut short" in here.run("info", "cut.sqlite", status=2).stderr


def test_a_report_gets_the_command_that_converts_it(here):
    (here / "my run's.nsys-rep").write_bytes(b"\x00\x01binary")
    advice = here.run("info", "my run's.nsys-rep", status=2).stderr
    words = shlex.split(advice[advice.index("nsys export") :])
    assert words == ["nsys", "export", "--type", "sqlite", "--output", "my run's.sqlite", "my run's.nsys-rep"]


@needs_public
@pytest.mark.parametrize("name", ["two_kernels", "h100_two_gpus"])
def test_public_exports(here, name):
    path = PUBLIC / f"nsys/{name}.sqlite"
    info = info_of(here, path)
    expected = json.loads((PUBLIC / "nsys/EXPECTED.json").read_text())[path.name]
    assert {key: info[key] for key in expected} == expected
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        query = "SELECT DISTINCT deviceId FROM CUPTI_ACTIVITY_KIND_KERNEL ORDER BY globalPid"
        devices = [device for (device,) in database.execute(query)]
    for device, section in zip(devices, info["sections"], strict=True):
        assert all(lane.startswith(f"GPU {device}") for lane in section["lanes"] if lane.startswith("GPU"))
