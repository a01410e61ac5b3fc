"""Where one element comes from, against PyTorch's gradients and against planted NaNs."""

import math

import pytest
import torch
from capture_format import CaptureFile
from engine_client import Refusal

# Each takes a float32[4, 6].
FUNCTIONS = {
    "views": "x.t().reshape(3, 8)[1:, ::2].flip(0).contiguous()",
    "pointwise": "torch.where(x[0] > -9, (x * 2 + 1).tanh(), 0.0)",
    "maximum": "x.max(1).values + x.amin(0)[:4] * 0",
    "sum": "x.sum(0, keepdim=True).expand(3, 6).mean(0)",
    "indexing": "x[torch.tensor([3, 1])].gather(1, torch.tensor([[5, 0], [2, 2]]))",
    "matmul": "(x @ weight).view(2, 2, 3) @ weight.view(2, 3, 3)",
    "linear": "F.linear(x, weight.t(), weight[0])",
    "cat": "torch.cat([x[:1], x[2:] * 3]).roll(2, 1)",
    "assignment": "x.clone().index_copy_(0, torch.tensor([1]), x[3:].neg()).masked_fill_(x > 9, 0)",
    "convolution": "F.max_pool2d(F.conv2d(x[None, None], weight[:2, :2][None, None]), 2)",
    "softmax": "F.layer_norm(x, [6]).softmax(1)",
    "sort": "x.sort(1).values.to(torch.bfloat16)",
    "lists": "torch._foreach_add([x[0], x[1]], [x[2], x[3]])[1]",
}


def model(expression, values="torch.randn(4, 6)"):
    return f"""
        torch.manual_seed(0)
        weight, values = torch.randn(6, 3), {values}
        def make():
            return lambda x: {expression}, (values,)
    """


def follow(debugged, index, **more):
    return debugged.engine.ask("provenance", query=debugged.output(), index=list(index), **more)


def input_element(origin):
    name, _, rest = origin.partition("args[0][")
    assert not name, origin
    return tuple(map(int, rest.partition("]")[0].split(", ")))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_walk_ends_at_an_input_element_that_has_a_gradient(debug, name):
    debugged = debug(model(FUNCTIONS[name]))
    function, (x,) = debugged.model().make()
    result = function(x.requires_grad_())
    for flat in {0, result.numel() // 2, result.numel() - 1}:
        index = tuple(map(int, torch.unravel_index(torch.tensor(flat), result.shape)))
        [gradient] = torch.autograd.grad(result[index], x, retain_graph=True)
        found = follow(debugged, index)
        assert gradient[input_element(found["origin"])] != 0, found
        assert float(found["steps"][0]["value"]) == pytest.approx(result[index].item(), rel=1e-2)


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"assignment"}))
def test_a_nan_is_followed_to_the_one_of_several_that_reaches_it(debug, name):
    function, (x,) = debug(model(FUNCTIONS[name])).model().make()
    reached = {}
    for place in ((3, 5), (1, 5), (0, 1), (2, 4)):
        spoiled = x.clone()
        spoiled[place] = math.nan
        reached[place] = function(spoiled).isnan()
    planted = (
        f"torch.randn(4, 6).index_put(tuple(torch.tensor({list(reached)}).t()), torch.tensor(torch.nan))"
    )
    debugged = debug(model(FUNCTIONS[name], planted))
    nans = function(debugged.model().values).isnan().nonzero().tolist()
    assert nans
    for index in nans[:: max(len(nans) // 3, 1)]:
        found = follow(debugged, index)
        assert reached[input_element(found["origin"])][tuple(index)], found


@pytest.mark.parametrize(
    ("expression", "ops", "origin"),
    [
        ("(x.abs().neg().sqrt() + 1).sum(1)", ["sum", "add", "sqrt"], "The NaN is made by op 2 (sqrt)"),
        ("((x / 0).abs() * 0).sum(1)", ["sum", "mul", "abs", "div"], "The infinity is made by op 0 (div)"),
        ("torch.ones(4) * 3", ["mul", "ones"], "It is a constant of op 0 (ones)"),
        ("torch.rand(4).exp()", ["exp", "rand"], "It is drawn at random by op 0 (rand)"),
    ],
)
def test_the_walk_ends_at_the_op_that_made_the_value(debug, expression, ops, origin):
    debugged = debug(model(expression))
    found = follow(debugged, [2])
    assert [debugged.ops[step["op"]]["name"] for step in found["steps"]] == ops
    assert found["origin"].startswith(origin)


def test_a_what_if_is_an_origin_and_a_wrong_index_is_refused(debug):
    debugged = debug(model("x.sin().cos()"))
    debugged.engine.scenario = {"edits": [{"target": debugged.result("sin", slice="1"), "value": "nan"}]}
    assert follow(debugged, [1, 3])["origin"] == "A what-if put it there."
    assert input_element(follow(debugged, [2, 3])["origin"]) == (2, 3)
    with pytest.raises(Refusal, match="is not an element"):
        follow(debugged, [4, 0])


def test_the_walk_goes_on_through_carried_state_into_kept_replays(here, engine):
    source = """
        x, cache = torch.ones(3, device="cuda"), torch.zeros(8, 3, device="cuda")
        position = torch.zeros(1, dtype=torch.long, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = cache.amax(0) * 2
            cache.index_copy_(0, position.add_(1), x[None].square())
        for replay in range(1, 7):
            x.fill_(1)[1] = 9 if replay == 3 else 1
            x[2] = 5 if replay == 1 else 1
            graph.replay()
    """
    here.run_program(source, "--keep-replays", "3-5", status=0)
    run = CaptureFile(here / "out/graph-1.gstep").rows("runs")[0]
    engine.open(here / "out/graph-1.gstep", inputs={"kept_replays": [6]})
    query = {
        "position": len(CaptureFile(here / "out/graph-1.gstep").rows("ops")),
        "tensor": run["outputs"][0]["tensor"],
    }
    found = engine.ask("provenance", query=query, index=[1])
    assert [(step["kept_replay"], step["value"]) for step in found["steps"]] == [
        (6, "162"),
        (6, "81"),
        (3, "81"),
        (3, "81"),
    ]
    assert (
        found["origin"]
        == "x[1] is 9 when replay 3 begins. The program last wrote that tensor at train.py:13."
    )
    assert (
        "Replay 2 left it there, and was not kept"
        in engine.ask("provenance", query=query, index=[2])["origin"]
    )
