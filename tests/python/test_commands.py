"""What the commands print and write."""

import json
import os
from xml.etree import ElementTree

import pytest
from commands import ROOT, needs_window, raised


@pytest.mark.parametrize("command", ["", "check", "replay", "diff", "info", "export"])
def test_help_has_examples(here, command):
    assert f"Examples:\n  graphstep {command}" in here.run(*command.split(), "--help", status=0).stdout


def test_json_stays_clean_whatever_the_model_prints(here):
    here.write("""
        import os
        print("importing")
        def forward(x):
            os.write(1, b"from C\\n")
            os.system("echo from a child")
            return x + 1
        def make():
            return forward, (torch.ones(2),)
    """)
    done = here.run("check", "model.py:make", "--json", status=0)
    assert json.loads(done.stdout)["verdict"] == "replayable"
    assert all(text in done.stderr for text in ("importing", "from C", "from a child"))


@pytest.mark.parametrize("target", ["shop.models.net:make", "shop/models/net.py:make"])
def test_a_target_inside_a_package(here, target):
    (here / "shop/models").mkdir(parents=True)
    here.write("WIDTH = 3", "shop/__init__.py")
    here.write("", "shop/models/__init__.py")
    here.write(
        "from .. import WIDTH\ndef make(): return nn.Linear(WIDTH, 1), (torch.ones(WIDTH),)",
        "shop/models/net.py",
    )
    assert here.check(target=target)["verdict"] == "replayable"


@pytest.mark.parametrize("sample", ["branchy_cnn", "transformer", "training_step"])
def test_a_sample_is_replayable(here, sample):
    result = here.check(target=f"{ROOT}/sample_models/{sample}.py:make")
    assert (result["verdict"], raised(result)) == ("replayable", [])


def test_the_loop_sample_says_where_and_why(here):
    sample = ROOT / "sample_models/data_dependent_loop.py"
    text = here.run("check", f"{sample}:make", "--inputs", f"{sample}:inputs", status=1).stdout
    assert "error: data-dependent-loop (observed)\n    | while change.abs().max() > 1e-3:" in text
    assert "Fix:" in text and "encoder (Sequential)" in text and "Not replayable" in text


def test_info(saved):
    assert json.loads(saved.run("info", "model.gstep", "--json", status=0).stdout)["ops"] == 5
    assert "addmm" in saved.run("info", "model.gstep", status=0).stdout


@needs_window
def test_timelines_keep_names_as_text(here):
    name = '<b a="1">&amp;\u00e9'
    here.write(f"""
        from collections import OrderedDict
        def make():
            return nn.Sequential(OrderedDict([({name!r}, nn.Linear(500, 500))])), (torch.ones(500, 500),)
    """)
    here.check("-o", "model.gstep")
    no_display = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    for output in ("out.svg", "out.json"):
        here.run("export", "model.gstep", "--view", "timeline", "-o", output, status=0, env=no_display)

    texts = [
        element.text
        for element in ElementTree.parse(here / "out.svg").iter("{http://www.w3.org/2000/svg}text")
    ]
    assert texts.count(name) == texts.count("addmm") == 2

    slices = [
        event for event in json.loads((here / "out.json").read_text())["traceEvents"] if event["ph"] == "X"
    ]
    assert sorted(event["name"] for event in slices) == sorted([name, "t", "addmm"] * 2 + ["the whole call"])
    assert len({event["tid"] for event in slices}) == 3 and all(event["dur"] > 0 for event in slices)
