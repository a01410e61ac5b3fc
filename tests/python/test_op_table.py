"""core/analysis/op_table.json, against PyTorch's schemas and the labelled calls in tests/op_table."""

import json
import re

import graphstep
import pytest
import torch
from commands import ROOT, assert_same_bits, raised
from gpu_host.compare.op_table import label_breaks

TABLE = json.loads((ROOT / "core/analysis/op_table.json").read_text())
CALLS = ROOT / "tests/op_table/calls.py"
PROPERTIES = {"dtype", "sizes", "numel", "rows", "columns", "batch", "size_along_dim"}
PROPERTIES |= {"on_host", "pinned", "sparse", "uncoalesced", "device_masks"}


def test_every_call_that_breaks_is_flagged_and_no_legal_one(here):
    lines = enumerate(CALLS.read_text().splitlines(), 1)
    labels = {
        number: match[1] for number, line in lines if (match := re.search(r"# ((?:breaks|legal).*)", line))
    }
    result = here.check("--no-timing", "--no-tensors", target=f"{CALLS}:make")
    flagged = set()
    for finding in result["findings"]:
        if finding["severity"] != "note":
            assert finding["rule"] in ("host-sync", "dynamic-shape", "host-tensor"), finding
            places = [
                *finding["stack"],
                *(item for item in finding["consequences"] if "also here" in item["message"]),
            ]
            flagged |= {place["line"] for place in places if place["file"] == str(CALLS)} & labels.keys()
    assert flagged == {number for number, label in labels.items() if label_breaks(label, torch.__version__)}


def names_in(condition):
    if isinstance(condition, list):
        assert len(condition) % 2 and set(condition[1::2]) <= {
            "and",
            "or",
            "==",
            "!=",
            ">",
            ">=",
            "+",
            "*",
            "^",
        }
        return [name for operand in condition[::2] for name in names_in(operand)]
    return [condition] if isinstance(condition, str) and not re.match("'|is_masked_fill", condition) else []


def parameters_of(name):
    """By overload."""
    base, _, overload = name.partition(".")
    packet = getattr(torch.ops.aten, base)
    schemas = [getattr(packet, each)._schema for each in ([overload] if overload else packet.overloads())]
    return [{argument.name for argument in schema.arguments} for schema in schemas]


@pytest.mark.parametrize(
    "entry", TABLE["host_reads"] + TABLE["dynamic_shapes"], ids=lambda entry: entry["ops"][0]
)
def test_an_entry_names_parameters_that_its_ops_have(entry):
    assert entry.keys() - {"when", "before"} == {"ops", "parameter", "reason", "fix"}
    names = [name.split(".") for name in names_in(entry.get("when"))]
    assert all(name[1] in PROPERTIES for name in names if len(name) > 1)
    needed = {entry["parameter"], *(name[0] for name in names)}
    for op in entry["ops"]:
        assert "::" in op or any(needed <= parameters for parameters in parameters_of(op)), op


def test_the_advice_for_a_large_batch_is_not_the_ex_form_alone(here):
    result = here.check_labelled("""
        def make():
            def step(x):
                large = torch.linalg.inv(x)  # expect: host-sync
                small = torch.linalg.inv(x[:16])  # expect: host-sync
                return large, small
            return step, (torch.randn(32, 32, 32),)
    """)
    large, small = (finding["fix"] for finding in result["findings"][:2])
    assert ("at most 16 matrices" in large) == label_breaks("breaks before 2.16", torch.__version__)
    assert small.startswith("Use the _ex form")


@pytest.mark.parametrize("reduce", [torch.max, torch.min, torch.median, torch.nanmedian])
def test_the_gradient_of_a_whole_reduction_replays_with_ties_and_nans(reduce):
    prepared = graphstep.prepare(reduce, (torch.randn(6, requires_grad=True),), training=True)
    for values in ([1, 5, 5, 3, 3, 1], [1, torch.nan, 2, torch.nan, 0, 4], [torch.nan] * 6):
        ours, theirs = (torch.tensor(values, dtype=torch.float32, requires_grad=True) for _ in range(2))
        prepared(ours).backward()
        reduce(theirs).backward()
        assert_same_bits(ours.grad, theirs.grad)


def test_a_hooks_read_in_that_backward_pass_is_still_made_and_flagged(here):
    here.write("""
        def look(gradient):
            assert (gradient * torch.nan).isnan().item()

        def make():
            def step(x):
                largest = x.max()
                largest.register_hook(look)
                return largest
            return step, (torch.randn(4, requires_grad=True),)
    """)
    result = here.check("--train")
    assert (result["verdict"], [rule for rule, _ in raised(result)]) == ("not-replayable", ["host-sync"])


def test_conditions_hold_inside_a_custom_op_too(here):
    here.check_labelled("""
        @torch.library.custom_op("tests::look_up", mutates_args=())
        def look_up(x: torch.Tensor) -> torch.Tensor:
            few = torch.isin(x, x[:3])
            many = torch.isin(x, x[:40])  # expect: host-sync
            counts = x.bincount(minlength=64)  # expect: host-sync
            return few + many + counts

        def make():
            return look_up, (torch.arange(64),)
    """)
