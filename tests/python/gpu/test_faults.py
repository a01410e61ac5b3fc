"""Errors that ruin a process's CUDA context."""

import torch
from commands import assert_same_bits
from on_device import TWO_KERNELS, info_of
from safetensors.torch import save_file

LOOKUP = """
    def make():
        table = torch.arange(20.0).view(10, 2)

        def step(ids):
            ids = (ids + 1).abs() - 1
            rows = table.index_select(0, ids)  # expect: gpu-fault
            return rows.neg().exp().sum(0), rows
        return step, (torch.tensor([1, 4, 9]),)
"""


def test_a_replay_that_faults_names_the_node_and_keeps_the_capture(here):
    here.write(LOOKUP)
    here.check("--no-timing", "-o", "model.gstep")
    before = (here / "model.gstep").read_bytes()
    [node] = [
        node
        for node in info_of(here)["gpu"]["nodes"]
        if "index" in node["name"].lower() or "gather" in node["name"]
    ]
    save_file({"input.0": torch.tensor([1, 4, 10])}, here / "bad.safetensors")
    done = here.run(
        "replay", "model.gstep", "--inputs", "bad.safetensors", "--save", "bad_out.safetensors", status=3
    )
    assert (
        "CUDA error 710" in done.stderr
        and f"node {node['id']} " in done.stderr
        and "index_select" in done.stderr
    )
    assert (here / "model.gstep").read_bytes() == before and not (here / "bad_out.safetensors").exists()
    assert_same_bits(
        here.replay(inputs=[torch.tensor([0, 0, 2])])["output.1"], torch.tensor([[0.0, 1], [0, 1], [4, 5]])
    )


def test_a_check_that_faults_in_a_retrace_keeps_what_reproduces_it(here):
    source = (
        TWO_KERNELS
        + LOOKUP.replace("rows.neg()", "add_then_double(rows)")
        + "\n    def inputs(run):\n        return (torch.tensor([1, 2, 6 + run]),)"
    )
    result = here.check_labelled(source, "-o", "model.gstep")
    [finding] = [finding for finding in result["findings"] if finding["severity"] == "error"]
    assert result["verdict"] == "failed" and result["gpu"]["fault"]["code"] == 710
    assert "retrace 2" in finding["message"] and "The fault is in node" in finding["message"]
    assert info_of(here)["findings"][0] == finding
    assert here.replay("--import", "model.py", capture="model.gstep@retrace-1")["output.1"][2].tolist() == [
        18,
        19,
    ]
    again = here.run(
        "replay", "model.gstep@retrace-2", "--import", "model.py", "--save", "out.safetensors", status=3
    )
    assert "The fault is in node" in again.stderr


def test_a_fault_in_the_first_call_is_named_by_its_op(here):
    result = here.check_labelled(LOOKUP.replace("[1, 4, 9]", "[1, 4, 99]"))
    assert (result["verdict"], result["findings"][0]["evidence"]) == ("failed", "observed")


def test_a_fault_that_only_the_replay_has_makes_a_model_not_replayable(here):
    here.write("""
        def make():
            table, calls = torch.arange(10.0), iter(range(100))
            return lambda ids: table.index_select(0, ids - next(calls)).neg(), (torch.tensor([9]),)

        def inputs(run):
            return (torch.tensor([9 + run]),)
    """)
    result = here.check("--inputs", "model.py:inputs", "-o", "model.gstep")
    assert (result["verdict"], result["gpu"]["fault"]["execution"]) == ("not-replayable", "one-stream")
    assert result["findings"][0]["rule"] == "gpu-fault" and "index_select" in result["findings"][0]["message"]
