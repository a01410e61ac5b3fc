"""The small models in tests/cases, each with one known fault or none. Their labels are model-labelled."""

import pytest
from commands import ROOT, skip_if_numbers_are_assigned_directly


@pytest.mark.parametrize("case", sorted((ROOT / "tests/cases").glob("*.py")), ids=lambda case: case.stem)
def test_case(here, case):
    if case.stem == "banned_tokens_scalar_assign":
        skip_if_numbers_are_assigned_directly()
    source = case.read_text()
    result = here.check_labelled(source, prelude="")
    passes = "expect: replayable" in source or "expect: non-finite" in source
    fails = "expect: exception" in source
    assert result["verdict"] == ("replayable" if passes else "failed" if fails else "not-replayable")
