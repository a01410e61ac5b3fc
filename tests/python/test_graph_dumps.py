import gzip
import json
from xml.etree import ElementTree

import pytest
from commands import needs_window
from traces import PUBLIC, info_of, needs_public

DUMP = r"""digraph dot {
subgraph cluster_1 {
label="graph_1" graph[style="dashed"];
"graph_1_node_0"[style="bold" shape="record" label="{KERNEL
| {ID | 0 (topoId: 3) | _Z5scaleIfEvPT_\<\<\<\{8,2,1\},128,16\>\>\>}
| {cooperative | 0}
}"];
"graph_1_node_1"[style="solid" shape="rectangle" label="1
graph_7
"];
"graph_1_node_2"[style="solid" shape="record" label="{
MEMCPY
| {kind | DtoH (DEVICE to HOST PINNED)}
| {Extent | {{Width | 512} | {Height | 2} | {Depth | 1}}}
}"];
"graph_1_node_0" -> "graph_1_node_1" [headlabel=0];
"graph_1_node_1" -> "graph_1_node_2" [headlabel=0];
}
subgraph cluster_7 {
label="graph_7" graph[style="dashed"];
"graph_7_node_0"[style="bold" shape="octagon" label="0
left&\"quoted\"
"];
"graph_7_node_1"[style="solid" shape="record" label="{MEMSET
| {{ID | node handle | dptr | pitch | value | elementSize | width | height}
| {1 | 0x1 | 0x2 | 0 | 0 | 4 | 64 | 1}}}"];
}
}
"""


def test_nodes_get_their_names_and_sizes(here):
    (here / "graph.dot").write_text(DUMP)
    info = json.loads(here.run("info", "graph.dot", "--json", "--nodes", status=0).stdout)
    assert (info["nodes"], info["edges"], info["graphs"]) == (5, 2, 2)
    assert [(node["title"], node["size"]) for node in info["node_list"]] == [
        ("scale", "<<<8×2×1, 128×1×1, 16 B>>>"),
        ("child-graph", ""),
        ("memcpy DtoH", "1.02 kB"),
        ('left&"quoted"', ""),
        ("memset", "256 B"),
    ]


def test_a_child_graph_lies_between_its_nodes_neighbours(here):
    (here / "graph.dot").write_text(DUMP)
    here.run("export", "graph.dot", "--view", "graph", "-o", "out.json", status=0)
    tasks = json.loads((here / "out.json").read_text())["tasks"]
    assert [(task["module"], task["deps"]) for task in tasks] == [
        ("", []),
        ("graph_7", [0]),
        ("graph_7", [0]),
        ("", [1, 2]),
    ]
    assert tasks[1]["stream"] != tasks[2]["stream"]
    assert not any("time_ns" in task for task in tasks), "a dump has no times"


@needs_window
def test_a_picture_shows_names_and_no_times(here):
    (here / "graph.dot").write_text(DUMP)
    here.run("export", "graph.dot", "--view", "graph", "-o", "out.svg", status=0)
    texts = [
        node.text for node in ElementTree.parse(here / "out.svg").iter("{http://www.w3.org/2000/svg}text")
    ]
    assert {"scale", 'left&"quoted"', "<<<16, 128>>>"} <= set(texts)
    assert not any(text.endswith(" ns") for text in texts)
    assert "no times" in here.run("export", "graph.dot", "--view", "timeline", "-o", "t.svg", status=2).stderr


@needs_public
@needs_window
def test_every_public_dump_is_drawn(here):
    for path in (PUBLIC / "dot").iterdir():
        here.run("export", path, "--view", "report", "-o", "out.html", status=0)
        assert "<svg" in (here / "out.html").read_text()


def test_how_a_dump_is_saved_changes_nothing(here):
    (here / "graph.dot").write_text(DUMP)
    (here / "GRAPH.TXT").write_bytes(
        gzip.compress(("// made\n" + DUMP).replace("\n", "\r\n").encode("utf-8-sig"))
    )
    (here / "mac.dot").write_bytes(("// made\n" + DUMP).replace("\n", "\r").encode())
    names = ("graph.dot", "GRAPH.TXT", "mac.dot")
    assert len({here.run("info", name, "--json", "--nodes", status=0).stdout for name in names}) == 1


def test_a_cut_dump_opens_up_to_the_cut(here):
    for cut in range(DUMP.index('"graph_1_node_1"'), len(DUMP) - 2, 23):
        (here / "cut.dot").write_text(DUMP[:cut])
        info = info_of(here, "cut.dot")
        assert info["nodes"] == DUMP[:cut].count('"]') - DUMP[:cut].count('dashed"]')
        assert "cut short" in info["warnings"][0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("digraph {\n a -> ;\n}", "line 2, column 7: expected a name"),
        ("digraph { a -> b -> a }", "circle"),
        ("digraph dot {", "cut short at line 1, column 14"),
        ("digraph " + "{" * 10_000, "deeper than the limit of 100"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_dump(here, content, cause):
    (here / "bad.dot").write_text(content)
    assert cause in here.run("info", "bad.dot", status=2).stderr
