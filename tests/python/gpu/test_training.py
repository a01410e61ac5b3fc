"""`check`, `run` and `prepare` on a transformer with dropout, on RNNs and on a U-Net, each in training."""

import json

import pytest
import torch
from commands import ROOT, raised
from on_device import ask_pytorch, graphs_of, info_of

SOURCE = (ROOT / "tests/models/training.py").read_text()
models = pytest.mark.parametrize("name", ["transformer", "lstm", "gru", "unet"])


def assert_all_graphs_agree(result):
    assert (result["verdict"], raised(result)) == ("replayable", []), json.dumps(result["findings"], indent=1)
    assert {"model-graph", "one-stream"} <= graphs_of(result).keys()
    assert {graph["agreement"] for graph in graphs_of(result).values()} <= {"identical", "rounding"}


@models
def test_check_passes_and_the_capture_can_be_stepped(here, name):
    here.write(SOURCE)
    assert_all_graphs_agree(
        here.check("--train", "--no-timing", "-o", "model.gstep", target=f"model.py:{name}")
    )
    as_graph = here.replay("--streams", 0)
    assert any(key.startswith("grad.") for key in as_graph)
    assert here.replay("--until", info_of(here)["gpu"]["nodes"][-1]["op"])


@models
def test_check_passes_a_whole_step_with_adam(here, name):
    """Adam turns a gradient that is only noise into a step of full size."""
    here.write(
        SOURCE
        + f"""
def make():
    model, args = {name}()
    optimizer = torch.optim.Adam(model.parameters(), 0.01, capturable=True)

    def step(x):
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()

    return step, args
"""
    )
    assert_all_graphs_agree(here.check("--no-timing"))


def test_inputs_that_seed_the_generator_do_not_make_an_rnn_wait(here):
    here.write(SOURCE + "\ndef inputs(run):\n    torch.manual_seed(run)\n    return (torch.randn(2, 6, 8),)")
    result = here.check("--train", "--no-timing", "--inputs", "model.py:inputs", target="model.py:lstm")
    assert_all_graphs_agree(result)


def test_an_rnn_whose_own_call_seeds_the_generator_is_refused(here):
    here.write(
        SOURCE
        + """
def make():
    model, args = lstm()
    return lambda x: (torch.cuda.manual_seed_all(0), model(x)), args
"""
    )
    assert here.check("--train", "--no-timing")["verdict"] == "not-replayable"


@models
def test_prepared_gradients_equal_eager_after_an_eager_step(here, name):
    here.write(SOURCE)
    prepared, eager = ask_pytorch(
        here,
        f"""
        import graphstep
        answer = []
        for prepares in (True, False):
            model, (x,) = {name}()
            # This loss stays alive, and with it autograd nodes that belong to the default stream.
            earlier_loss = model(x).sum()
            earlier_loss.backward()
            call = graphstep.prepare(model, (x,), training=True) if prepares else model
            answer.append([])
            for step in range(4):
                model.zero_grad()
                # A second call moves the first one's saved values, its seed among them, out of the graph.
                loss = call(x * (step + 1)).square().mean() + (call(-x).mean() if step % 2 else 0)
                loss.backward()
                answer[-1] += [loss.detach(), *(weight.grad.clone() for weight in model.parameters())]
        """,
    )
    torch.testing.assert_close(prepared, eager, rtol=1e-3, atol=1e-4)


def test_seeding_before_prepare_still_reaches_an_rnns_dropout(here):
    here.write(SOURCE)
    first, second = ask_pytorch(
        here,
        """
        import graphstep
        model, (x,) = lstm()
        model(x)
        answer = []
        for prepares in (False, True):
            torch.manual_seed(5)
            if prepares:
                graphstep.prepare(F.dropout, (x,))
            answer.append(model(x).detach())
        """,
    )
    assert torch.equal(first, second)


WHOLE_STEP = """
with torch.device("cuda"):
    model, (x,) = {name}()
optimizer, side = torch.optim.SGD(model.parameters(), 0.01), torch.cuda.Stream()

def step():
    loss = model(x).square().mean()
    loss.backward()
    optimizer.step()
    return loss.detach()

side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    first = step().item()
torch.cuda.current_stream().wait_stream(side)
optimizer.zero_grad()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = step()
for _ in range(20):
    graph.replay()
assert loss.item() < first
"""


@models
def test_run_passes_a_captured_step_that_replays_from_its_file(here, device, name):
    source = SOURCE + WHOLE_STEP.format(name=name)
    report, _ = here.run_labelled(source, "--no-emulation", python=device.python, status=0)
    [capture] = report["captures"]
    assert (capture["device"], capture["verdict"]) == ("cuda", "replayable")
    assert all(value.isfinite().all() for value in here.replay(capture=capture["file"]).values())


def test_a_backward_graph_whose_seed_is_device_state_replays_op_by_op(here, device):
    report, _ = here.run_labelled(
        SOURCE
        + """
with torch.device("cuda"):
    model, (x,) = transformer()
graphed = torch.cuda.make_graphed_callables(model, (x,))
graphed(x).sum().backward()
""",
        "--no-emulation",
        python=device.python,
        status=0,
    )
    backward = report["captures"][1]["file"]
    assert here.replay("--until", info_of(here, backward)["ops"] - 1, capture=backward)


def test_a_custom_ops_seed_is_on_the_host_outside_a_capture(here):
    here.write("""
        @torch.library.custom_op("tests::attend", mutates_args=())
        def attend(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            on_device = torch.accelerator.current_stream().is_capturing()
            return x * 2, torch.full((), 3, device="cuda" if on_device else "cpu")

        @torch.library.custom_op("tests::attend_backward", mutates_args=())
        def attend_backward(grad: torch.Tensor, seed: torch.Tensor) -> torch.Tensor:
            assert seed.is_cuda == torch.accelerator.current_stream().is_capturing()
            return grad * seed

        attend.register_autograd(
            lambda ctx, grad, _: attend_backward(grad, *ctx.saved_tensors),
            setup_context=lambda ctx, inputs, output: ctx.save_for_backward(output[1]),
        )
    """)
    gradient = ask_pytorch(
        here,
        """
        import graphstep
        x = torch.ones(4, requires_grad=True)
        graphstep.prepare(lambda x: attend(x)[0], (x,), training=True)(x).sum().backward()
        answer = x.grad
        """,
    )
    assert gradient.tolist() == [3] * 4


LIVE_LOSS = """
    model, x = nn.Linear(4, 2).cuda(), torch.randn(3, 4, device="cuda")
    loss = model(x).sum()
    loss.backward()
"""


def test_check_passes_a_model_with_a_live_loss_and_says_what_a_capture_needs(here):
    here.write(LIVE_LOSS + "    make = lambda: (model, (x,))")
    result = here.check("--train", "--no-timing")
    assert_all_graphs_agree(result)
    [note] = [finding for finding in result["findings"] if finding["rule"] == "other-stream"]
    assert "weight and bias" in note["message"] and "earlier losses" in note["fix"]


def test_run_names_a_live_loss_as_the_cause(here, device):
    report, _ = here.run_labelled(
        LIVE_LOSS
        + """
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        model(x).sum().backward()  # expect: other-stream
    """,
        "--no-emulation",
        python=device.python,
        status=3,
    )
    assert "earlier loss" in report["captures"][0]["findings"][0]["message"]


def test_a_stream_that_the_model_remembers_from_its_building_is_still_an_error(here):
    result = here.check_labelled("""
        def make():
            remembered, out = torch.cuda.current_stream(), torch.zeros(4)

            def step(x):
                with torch.cuda.stream(remembered):
                    torch.sin(x, out=out)  # expect: other-stream
                return out + x
            return step, (torch.randn(4),)
    """)
    assert result["verdict"] == "not-replayable"
