"""Recording where PyTorch has a use of its own for the usual dispatch key, as its newer releases have."""

import json

import pytest
import torch
from commands import assert_same_bits, load_module, raised

TAKE_THE_KEY = """
    library = torch.library.Library("_", "IMPL")
    if not torch._C._dispatch_has_backend_fallback(torch._C._dispatch_key_parse("Fake")):
        library.fallback(lambda *args, **kwargs: None, "Fake")
"""

MODEL = """
    import torch.utils.flop_counter

    @torch.library.custom_op("tests::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    def make():
        def step(x):
            z = torch.complex(x, x.flip(0)).conj()
            z.view(2, 3).mul_(1j)
            mixed = (z * z).imag + (z.view(2, 3) @ z.view(3, 2)).sum().real
            with torch.utils.flop_counter.FlopCounterMode(display=False):
                mixed = mixed.cos()
            return twice(mixed), torch.vmap(torch.sin)(x), torch.tensor([1.0, 2.0]).sum() * x
        return step, (torch.arange(6.0),)
"""


@pytest.mark.parametrize("prologue", ["", TAKE_THE_KEY], ids=["as it is", "taken"])
def test_conjugate_views_modes_transforms_and_custom_ops_are_recorded_once_and_rightly(here, prologue):
    path = here.write(prologue + MODEL)
    result = here.check("--no-timing", "-o", "model.gstep")
    assert (result["verdict"], raised(result)) == ("replayable", [])
    operators = json.loads(here.run("info", "model.gstep", "--json").stdout)["operators"]
    calls = {operator["name"]: operator["calls"] for operator in operators}
    assert (calls["tests::twice"], calls["aten::sin"], calls["aten::mul.Tensor"]) == (1, 1, 2)

    x = torch.rand(6)
    outputs = here.replay("--import", path, inputs=[x])
    for index, expected in enumerate(load_module(here.write(MODEL, name="reference.py")).make()[0](x)):
        assert_same_bits(outputs[f"output.{index}"], expected)


def test_the_ops_inside_higher_order_ops_are_recorded_and_judged(here):
    source = """
    class Square(torch.autograd.Function):
        generate_vmap_rule = True
        forward = staticmethod(lambda x: x * x)
        setup_context = staticmethod(lambda context, inputs, output: None)

    def make():
        return torch.vmap(Square.apply), (torch.ones(2, 2),)
    """
    assert here.check_labelled(source, "-o", "model.gstep")["verdict"] == "replayable"
    x = torch.randn(2, 2)
    assert_same_bits(here.replay(inputs=[x])["output.0"], x * x)
    here.check_labelled("""
    def make():
        def step(x):
            return torch.cond(x.sum() > 0, torch.neg, torch.sin, (x,))  # expect: host-sync
        return step, (torch.ones(2),)
    """)


def test_higher_order_ops_still_work_after_a_capture(here):
    source = """
    x, graph = torch.ones(2, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x + 1
    assert torch.cond(x.sum() > 0, torch.neg, torch.sin, (x,)).tolist() == [-1, -1]
    """
    here.run_program(source, status=0)
