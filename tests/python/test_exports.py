import csv
import json
import os
import re
import struct
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from commands import ROOT, needs_window
from traces import GEMM, host, info_of, step, work, write_trace

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = '=1+1"</text></svg><script>alert(1)</script>&amp;'


@pytest.fixture
def export(here):
    """With no display, and with presets of its own."""
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    environment["XDG_CONFIG_HOME"] = str(here / "config")
    write_trace(here, step())

    def run(output, *options, file="trace.json", view="timeline", status=0):
        done = here.run(
            "export", file, "--view", view, "-o", output, *options, status=status, env=environment
        )
        assert (here / output).exists() == (status == 0)
        return here / output if status == 0 else done.stderr

    return run


def texts_of(path):
    return [element.text for element in ElementTree.parse(path).iter(SVG + "text")]


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.append(data)


@needs_window
def test_a_figure_has_its_axis_legend_and_caption(export):
    texts = texts_of(export("out.svg", "--critical-path"))
    wanted = {"main thread", "stream 7", "Time (µs)", "100", "gemm_kernel", "graph of 3 nodes"}
    assert wanted | {"kernel", "collective", "launches", "wait", "critical path"} <= set(texts)
    assert "Test GPU, CUDA 12.4. Times: measured by the PyTorch profiler." in " ".join(texts)
    bare = texts_of(export("bare.svg", "--no-legend", "--no-caption", "--no-idle"))
    assert not {"kernel", "idle"} & set(bare) and "Test GPU" not in " ".join(bare)


@needs_window
def test_every_format_has_the_chosen_size(export):
    svg = ElementTree.parse(export("out.svg", "--columns", 1, "--font-size", 9)).getroot()
    assert float(svg.get("width").removesuffix("mm")) == pytest.approx(85, abs=0.2)
    units_a_point = float(svg.get("viewBox").split()[2]) / (85 / 25.4 * 72)
    assert {round(float(text.get("font-size")) / units_a_point, 1) for text in svg.iter(SVG + "text")} == {9}
    pdf = export("out.PDF", "--width", 120).read_bytes()
    assert float(re.search(rb"/MediaBox \[0 0 ([\d.]+)", pdf)[1]) / 72 * 25.4 == pytest.approx(120, abs=0.2)
    assert pdf.count(b"/FontFile2") == pdf.count(b"/Type /FontDescriptor") > 0
    assert b"/Subtype /Image" not in pdf
    png = export("out.png", "--width", 127, "--dpi", 200).read_bytes()
    assert struct.unpack(">I", png[16:20]) == (1000,)
    assert struct.unpack(">I", png[png.index(b"pHYs") + 4 :][:4]) == (round(200 / 0.0254),)


@needs_window
def test_the_grey_palette_has_no_colour(export):
    def colors(*options):
        return set(re.findall(r'"#(..)(..)(..)"', export("out.svg", "--critical-path", *options).read_text()))

    assert all(red == green == blue for red, green, blue in colors("--palette", "grey"))
    assert any(red != blue for red, _, blue in colors())


@needs_window
def test_a_figure_of_many_events_stays_small(here, export):
    write_trace(here, [work("k", 3 * n, 1 + n % 2, n + 1) for n in range(50_000)], "many.json")
    assert export("out.svg", file="many.json").stat().st_size < 60_000
    assert "merged events" in " ".join(texts_of(here / "out.svg"))


@needs_window
def test_lanes_range_and_markers_and_a_preset_that_repeats_them(here, export):
    options = ["--lane", "stream 20", "--lane", "main", "--rename", "stream 20=NCCL", "--range", "50us:0.1ms"]
    options += ["--mark", "60us:90us=all-reduce", "--columns", 1]
    first = export("first.svg", *options, "--save-preset", "fig3")
    texts = texts_of(first)
    assert (
        texts.index("NCCL") < texts.index("main thread") and "all-reduce" in texts and "stream 7" not in texts
    )
    assert "70" in texts and "200" not in texts
    assert export("again.svg", "--preset", "fig3").read_bytes() == first.read_bytes()
    assert "NCCL" in texts_of(
        export("other.svg", "--preset", "fig3", file=write_trace(here, step(45), "new.json"))
    )
    wider = ElementTree.parse(export("wider.svg", "--preset", "fig3", "--columns", 2)).getroot()
    assert wider.get("width").startswith("178")


def test_the_first_format_of_presets_is_read_whole(here, export):
    released = ROOT / "tests/formats/preset-1.json"
    export("out.csv", "--preset", released, "--save-preset", "again.json")
    again = json.loads((here / "again.json").read_text())
    assert {key: again[key] for key in json.loads(released.read_text())} == json.loads(released.read_text())


def test_two_files_share_a_scale_and_can_be_aligned(here, export):
    write_trace(here, [host("warm-up", 500, 100), *step()], "late.json")

    def starts(*options):
        rows = rows_of(export("out.csv", "--against", "late.json", *options))
        return [(row["section"], row["start_us"]) for row in rows if row["full_name"] == GEMM]

    assert starts() == [("trace", "20"), ("late", "520")]
    assert starts("--align", "ProfilerStep") == [("trace", "20"), ("late", "20")]
    export("both.json", "--against", "late.json")
    assert [section["name"] for section in info_of(here, "both.json")["sections"]] == ["trace", "late"]


def test_a_diff_keeps_to_the_range_and_the_lanes(here, export):
    write_trace(here, step(gemm_us=50), "b.json")
    rows = rows_of(
        export("out.csv", "--against", "b.json", "--range", "0:66us", "--hide", "stream 20", view="diff")
    )
    assert [(row["name"], row["time_a_ns"], row["time_b_ns"]) for row in rows] == [
        ("gemm_kernel", "40000", "46000")
    ]


def test_a_choice_of_lanes_holds_for_a_file_with_others(here, export):
    export("out.csv", "--lane", "stream 7", "--rename", "stream 20=NCCL", "--save-preset", "one")
    write_trace(here, [work("a", 0, 5, 1), work("b", 0, 5, 2, stream=75)], "other.json")
    assert [row["name"] for row in rows_of(export("out.csv", "--preset", "one", file="other.json"))] == ["a"]
    assert {row["lane"] for row in rows_of(export("out.csv", "--preset", "one", "--lane", "NCCL"))} == {
        "NCCL"
    }
    export("one.csv", "--preset", "one", "--save-preset", "one.json")
    done = here.run(
        "export", "other.json", "--view", "timeline", "-o", "out.csv", "--preset", "one.json", status=0
    )
    assert "1 lane that the files lack" in done.stderr


def test_a_preset_replaces_nothing_but_a_preset(here, export):
    before = (here / write_trace(here, step(), "other.json")).read_bytes()
    for name in ("trace.json", "other.json", "out.json"):
        here.run(
            "export", "trace.json", "--view", "timeline", "-o", "out.json", "--save-preset", name, status=2
        )
    assert (here / "trace.json").read_bytes() == (here / "other.json").read_bytes() == before


def test_csv_has_every_slice_and_marks_the_critical_path(export):
    rows = rows_of(export("out.csv"))
    assert len(rows) == len(step())
    assert sum(float(row["duration_us"]) for row in rows) == sum(event["dur"] for event in step())
    chosen = rows_of(export("out.csv", "--range", "95us:120us", "--hide", "main"))
    assert [row["name"] for row in chosen] == ["Memset (Device)", "relu"]
    critical = [row["name"] for row in rows if row["critical"] == "1"]
    assert critical == [
        "cudaLaunchKernel",
        "gemm_kernel",
        "Memset (Device)",
        "relu",
        "Memcpy DtoD (Device -> Device)",
    ]


def test_names_are_no_formulas_in_csv(here, export):
    names = [HOSTILE, "+x", "-x", "@x", "\t=x", 'a,"b"\nc']
    write_trace(
        here, [work(name, 10 * n, 5, n + 1, cat="gpu_memcpy") for n, name in enumerate(names)], "=names.json"
    )
    rows = rows_of(export("out.csv", file="=names.json"))
    assert [row["name"] for row in rows] == ["'" + HOSTILE, "'+x", "'-x", "'@x", "' =x", 'a,"b" c']
    diff = rows_of(export("diff.csv", "--against", "trace.json", file="=names.json", view="diff"))
    assert not any(
        row[key].strip().startswith(tuple("=+-@")) for row in rows + diff for key in ("name", "full_name")
    )
    assert rows[0]["section"] == "'=names"


@needs_window
def test_names_stay_text_in_svg_and_html(here, export):
    write_trace(here, [work(HOSTILE, 0, 900, 1, cat="gpu_memcpy"), host("\x01\ufffe", 0, 900)], "<i>.json")
    options = ["--against", "trace.json", "--mark", f"5us={HOSTILE}"]
    assert texts_of(export("out.svg", *options, file="<i>.json")).count(HOSTILE) == 2
    assert HOSTILE in texts_of(export("diff.svg", *options, file="<i>.json", view="diff"))
    for view in ("report", "diff"):
        page = Page(export("out.html", *options, file="<i>.json", view=view))
        assert HOSTILE in page.texts and not {"script", "i"} & page.tags


@needs_window
def test_a_captures_report_and_diff(here, export):
    here.write("""
        def make():
            calls = []

            def model(x):
                calls.append(0)
                return (x * len(calls)).relu() + x.sin()  # <script>

            return model, (torch.ones(4),)
    """)
    (finding,) = here.check("-o", "model.gstep")["findings"]
    page = Page(export("report.html", file="model.gstep", view="report"))
    text = " ".join(page.texts)
    for part in (
        "Not replayable",
        finding["message"],
        finding["fix"],
        "# <script>",
        "3, then 4",
        "on one chain",
    ):
        assert part in text
    assert {"Findings", "Diff", "Graph", "Timeline", "Streams", "relu"} <= set(page.texts)
    assert "svg" in page.tags and not {"script", "link", "img"} & page.tags
    assert not {"src", "href", "xlink:href"} & page.attributes
    assert "constant" in texts_of(export("diff.svg", file="model.gstep", view="diff"))
    last = export("diff.json", "--against", "model.gstep@retrace-3", file="model.gstep", view="diff")
    assert "3, then 6" in json.loads(last.read_text())["differences"][0]["message"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--range 5:9", "5 is no time"),
        ("--range 9us:5us", "ends before it starts"),
        ("--range 1s:2s", "holds nothing"),
        ("--lane strem", "there are: idle; main thread; stream 20"),
        ("--align nothing", "no slice named nothing"),
        ("--preset none", "no preset named none"),
        ("--preset trace.json", "no usable preset"),
        ("--preset newer.json", "needs a newer graphstep"),
        ("--preset wrong.json", "width_mm must be from 40 to 1000"),
        ("--palette pink", "color or grey"),
        ("--width 2", "--width"),
    ],
)
def test_bad_options(here, export, options, cause):
    (here / "newer.json").write_text('{"graphstep_preset": 99}')
    (here / "wrong.json").write_text('{"graphstep_preset": 1, "width_mm": -1}')
    assert cause in export("out.csv", *options.split(), status=2)


def test_bad_outputs(here, export):
    assert ".svg, .pdf, .png, .json, .csv" in export("out.docx", status=2)
    assert "--against" in export("out.csv", view="diff", status=2)
    assert "does not apply" in export("out.svg", "--dpi", 99, view="graph", status=2)
    before = (here / "trace.json").read_bytes()
    here.run("export", "trace.json", "--view", "timeline", "-o", "trace.json", status=2)
    assert (here / "trace.json").read_bytes() == before
