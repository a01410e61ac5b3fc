"""The rules against a simulation of every program's legal orders, at the addresses that it really got."""

import json
import os

from batches import run_batch
from commands import needs_cuda_build
from random_programs import RandomProgram

SEEDS = range(int(os.environ.get("GRAPHSTEP_RANDOM_PROGRAMS", "60")))


def run_all(here, is_careless):
    programs = {f"seed_{seed}": RandomProgram(seed, is_careless) for seed in SEEDS}
    outcomes = run_batch(here, {name: program.source for name, program in programs.items()})
    return [(name, programs[name], outcome) for name, outcome in outcomes.items()]


@needs_cuda_build
def test_programs_that_are_synchronized_by_construction_get_no_finding(here):
    for name, program, outcome in run_all(here, is_careless=False):
        assert not program.some_order_changes_a_result(json.loads(outcome.output)), name
        assert not outcome.findings, f"{name}\n{outcome}"


@needs_cuda_build
def test_a_rule_fires_whenever_some_legal_order_changes_a_result(here):
    faulty = [
        (name, outcome)
        for name, program, outcome in run_all(here, is_careless=True)
        if program.some_order_changes_a_result(json.loads(outcome.output))
    ]
    assert len(faulty) > len(SEEDS) / 6
    assert [name for name, outcome in faulty if all(f["severity"] != "error" for f in outcome.findings)] == []
