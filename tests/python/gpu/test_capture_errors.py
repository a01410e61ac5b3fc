"""What a real stream capture of the model's own call finds. The examples in docs/cuda.md are run too."""

import json
import re

import pytest
from commands import ROOT, raised
from on_device import HIDDEN_LAUNCH, graphs_of

FRAME = """
def make():
    side, event, early = torch.cuda.Stream(), torch.cuda.Event(), torch.cuda.Event()
    early.record(side)

    def step(x):
        y = x.sin()
        {}
        return y + 1
    return step, (torch.randn(4, 8),)
"""

FAULTS = {
    "a number": ("y = y * y.sum().item()  # expect: host-sync", 900),
    "a mask": ("y = y + y[y > 0].sum()  # expect: dynamic-shape", 900),
    "a copy to the host": ("y.cpu()  # expect: host-sync", None),
    "printing": ("repr(y)  # expect: host-sync", None),
    "Python data": ("y = y + torch.tensor([1.0] * 8, device=x.device)  # expect: host-tensor", None),
    "a wait for the device": ("torch.cuda.synchronize()  # expect: capture-error", 900),
    "an event's state": ("event.record(); event.query()  # expect: capture-error", 907),
    "a wait for earlier work": (
        "torch.cuda.current_stream().wait_event(early)  # expect: cross-capture-wait",
        905,
    ),
    "a swallowed error": (
        "with __import__('contextlib').suppress(RuntimeError): y.sum().item()  # expect: host-sync",
        901,
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_first_illegal_call_is_observed_on_its_line(here, name):
    statement, code = FAULTS[name]
    result = here.check_labelled(FRAME.format(statement))
    assert (result["verdict"], result["findings"][0]["evidence"]) == ("not-replayable", "observed")
    [graph] = graphs_of(result).values()
    assert not graph["captured"] and code in (None, graph["error_code"])


def test_only_the_first_of_two_is_observed(here):
    statements = "y.sum().item()  # expect: host-sync\n        y.max().item()  # expect: host-sync"
    findings = here.check_labelled(FRAME.format(statements))["findings"]
    assert [finding["evidence"] for finding in findings] == ["observed", "predicted"]


def test_a_capture_that_succeeds_shows_the_wrong_numbers(here):
    result = here.check_labelled("""
        def make():
            scales = iter(range(1, 100))
            return lambda x: x * next(scales), (torch.randn(4),)  # expect: frozen-value
    """)
    assert graphs_of(result)["model-graph"]["agreement"] == "real"
    assert any("a real capture succeeds" in item["message"] for item in result["findings"][0]["consequences"])


def test_the_engine_is_fit_to_go_on_after_a_failed_capture(debug):
    debug("def make():\n    return lambda x: F.dropout(x) * x.sum().item(), (torch.ones(64),)", warm_ups=1)
    after = debug("def make():\n    return F.dropout, (torch.ones(64),)", warm_ups=1, retraces=2)
    info = json.loads(after.here.run("info", after.file, "--json", status=0).stdout)
    assert info["verdict"] == "replayable" and info["gpu"]["nodes"]
    assert set(after.value(after.output()).tolist()) == {0, 2}


def test_work_outside_the_dispatcher_is_named_and_no_obstacle(here):
    result = here.check_labelled(
        HIDDEN_LAUNCH
        + """
    def make():
        def step(x):
            out = torch.empty_like(x)  # expect: unrecorded-work
            launch(x, out)
            return out * 2
        return step, (torch.randn(32),)
    """
    )
    assert result["verdict"] == "replayable"
    [node] = result["gpu"]["unrecorded"]
    assert "sin" in node["name"] and "sin" in result["findings"][0]["message"]


PAGE = (ROOT / "docs/cuda.md").read_text()
ENTRIES = dict(re.findall(r"^### `([\w-]+)`\n(?:(?!^### ).)*?```diff\n(.*?)```", PAGE, re.S | re.M))


def test_every_gpu_rule_has_an_entry():
    sources = (ROOT / "core/gpu/errors.cpp").read_text() + (ROOT / "core/rules/gpu_rules.cpp").read_text()
    named = re.findall(r'return \{\s*"([a-z-]+)",|"([a-z-]+)",\s*(?:\w+ \? )?Severity::', sources)
    # docs/rules.md has that one.
    assert {first or second for first, second in named} - {"not-checked"} == set(ENTRIES)


@pytest.mark.parametrize("rule", ENTRIES)
def test_the_example_breaks_the_rule_and_the_fix_mends_it(here, rule):
    def check_side(sign):
        lines = [line[1:] for line in ENTRIES[rule].splitlines() if line[:1] in ("", " ", sign)]
        here.write("\n".join([*lines, re.findall(r"```python\n(.*?)```", PAGE, re.S)[0]]))
        return here.check("--no-timing")

    failing = check_side("-")
    assert [found for found, _ in raised(failing)] == [rule]
    assert failing["findings"][0]["evidence"] == "observed" and failing["findings"][0]["line"]
    fixed = check_side("+")
    assert (fixed["verdict"], raised(fixed)) == ("replayable", [])
