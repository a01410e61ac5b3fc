"""Runs the examples in docs/rules.md. Each is a diff from a failing model to its fix."""

import re

import pytest
from commands import ROOT, raised

PAGE = (ROOT / "docs/rules.md").read_text()
ENTRIES = dict(re.findall(r"^### `([\w-]+)`\n(?:(?!^### ).)*?```diff\n(.*?)```", PAGE, re.S | re.M))
[FRAME] = re.findall(r"```python\n(.*?)```", PAGE, re.S)


def check_side(here, rule, sign):
    here.write(
        "\n".join(line[1:] for line in ENTRIES[rule].splitlines() if line[:1] in ("", " ", sign))
        + "\n"
        + FRAME
    )
    return here.check(
        "--inputs", "model.py:inputs", "--timeout", "6" if (rule, sign) == ("timeout", "-") else "300"
    )


def test_every_rule_has_an_entry():
    sources = "".join(path.read_text() for path in (ROOT / "core/analysis/rules").glob("*.cpp"))
    named = re.findall(
        r'"([a-z-]+)",\s*(?:Severity::|Evidence::|real \?|site\.shapes)|rule = "([a-z-]+)"', sources
    )
    assert {first or second for first, second in named} == set(ENTRIES)


@pytest.mark.parametrize("rule", ENTRIES)
def test_the_example_breaks_the_rule_and_the_fix_mends_it(here, rule):
    failing = check_side(here, rule, "-")
    assert rule in [finding["rule"] for finding in failing["findings"]]
    assert {other for other, _ in raised(failing)} <= {rule}
    fixed = check_side(here, rule, "+")
    assert (fixed["verdict"], fixed["findings"]) == ("replayable", [])
