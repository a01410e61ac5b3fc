"""Runs the examples in the docs. A rule's is a diff from a failing model to its fix."""

import re

import pytest
import torch
from batches import run_batch
from commands import ROOT, needs_cuda_build, raised

PAGE = (ROOT / "docs/rules.md").read_text()
PROGRAM_PAGES = ("docs/program-rules.md", "docs/compile.md")
ENTRY = re.compile(r"^### `([\w-]+)`\n(?:(?!^### ).)*?```diff\n(.*?)```", re.S | re.M)
PYTHON = re.compile(r"```python\n(.*?)```", re.S)
ENTRIES = dict(ENTRY.findall(PAGE))
[FRAME] = PYTHON.findall(PAGE)


def side_of(diff, sign):
    return "".join(line[1:] + "\n" for line in diff.splitlines() if line[:1] in ("", " ", sign))


def check_side(here, rule, sign):
    here.write(side_of(ENTRIES[rule], sign) + FRAME)
    return here.check(
        "--inputs", "model.py:inputs", "--timeout", "6" if (rule, sign) == ("timeout", "-") else "300"
    )


def test_every_rule_has_an_entry():
    registry = (ROOT / "core/rules/registry.cpp").read_text()
    sections = re.findall(r"// .*?(docs/\S+)\n((?:    [ {].*\n)+)", registry)
    assert sum(rules.count('    {"') for _, rules in sections) == registry.count('\n    {"') > 0
    for page, rules in sections:
        ids = re.findall(r'\{"([a-z-]+)"', rules)
        assert [rule for rule in ids if f"`{rule}`" not in (ROOT / page).read_text()] == []
        assert page != "docs/rules.md" or set(ids) == set(ENTRIES)
        assert page not in PROGRAM_PAGES or set(ids) <= set(dict(ENTRY.findall((ROOT / page).read_text())))


@pytest.mark.parametrize("rule", ENTRIES)
def test_the_example_breaks_the_rule_and_the_fix_mends_it(here, rule):
    failing = check_side(here, rule, "-")
    assert rule in [finding["rule"] for finding in failing["findings"]]
    assert {other for other, _ in raised(failing)} <= {rule}
    fixed = check_side(here, rule, "+")
    assert (fixed["verdict"], fixed["findings"]) == ("replayable", [])


@needs_cuda_build
@pytest.mark.parametrize("page", PROGRAM_PAGES)
def test_each_example_of_a_program_breaks_its_rule_and_the_fix_mends_it(here, page):
    text = (ROOT / page).read_text()
    [prelude], entries = PYTHON.findall(text), dict(ENTRY.findall(text))
    sources = {
        rule + sign: prelude + side_of(diff, sign) + "print('ended')"
        for rule, diff in entries.items()
        for sign in "-+"
    }
    outcomes = run_batch(here, sources)
    allowed = ("other-thread", "unregistered-generator") if torch.__version__ >= "2.16" else ()
    for rule in entries.keys() - allowed:
        faulty, fixed = outcomes[rule + "-"], outcomes[rule + "+"]
        assert [finding["rule"] for finding in faulty.findings] == [rule], faulty
        assert fixed.findings == [], fixed
        assert fixed.output.endswith("ended\n"), rule


def test_the_examples_for_prepare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(PYTHON.findall((ROOT / "docs/prepare.md").read_text())), {})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["folded.gstep", "plain.gstep"]
