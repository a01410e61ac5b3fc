"""Replays in another process against PyTorch's own answer, bit for bit."""

import pytest
import torch
from capture_format import CaptureFile
from commands import assert_same_bits, load_module, raised
from torch.utils._pytree import tree_leaves

# Each defines forward(x), for x of shape 4x6. It runs with gradients on.
FUNCTIONS = {
    "views and writes through them": """
        y = x.clone()
        y.t()[1:4:2].mul_(3)
        y.diagonal().add_(y[0, :4].clone())
        z = y.unsqueeze(0)
        z.squeeze_(0).transpose_(0, 1)
        return z, y.expand(2, 4, 6)[1, ::2], y.view(torch.int32)""",
    "out arguments that resize": """
        out = x.new_empty(0)
        torch.cat([x, x * 2], out=out)
        return out, torch.sort(x, descending=True)""",
    "autocast": """
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return (x @ weight).softmax(-1), F.mse_loss(x @ weight, x)""",
    "inference mode": """
        with torch.inference_mode():
            return F.layer_norm(F.linear(x, weight), (6,)).reshape(-1).to(torch.float64)""",
    "complex and conjugate": """
        spectrum = torch.fft.rfft(x)
        return torch.view_as_real((spectrum.conj() * (1 + 2j)).resolve_conj()), spectrum.conj().imag + 0""",
    "numbers of every kind": """
        return x.long() * 2.5, x.half() + 1, (x > 0) & True, x.clamp(max=float("inf")), x.int() // 2""",
    "foreach and lists": """
        parts = list(x.clone().unbind())
        torch._foreach_addcdiv_(parts, parts, [part.exp() for part in parts], [0.1, 0.2, 0.3, 0.4])
        return parts, F.interpolate(x[None, None], scale_factor=1.5, mode="bicubic")""",
    "second derivative": """
        x = x.detach().requires_grad_()
        (first,) = torch.autograd.grad((x @ weight).tanh().sum(), x, create_graph=True)
        return first, torch.autograd.grad(first.square().sum(), x)""",
    "vmap and jacobians": """
        return torch.func.vmap(torch.func.jacrev(lambda row: (row @ weight).sin()))(x)""",
    "recurrent": """
        return lstm(x)""",
    "sparse in the middle": """
        index = torch.arange(4, device=x.device).expand(2, 4)
        diagonal = torch.sparse_coo_tensor(index, x[:, 0], (4, 4), check_invariants=False, is_coalesced=True)
        return diagonal @ x""",
    "empty and scalar": """
        return x[:0] + 1, x.sum(), x""",
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_replay_on_new_inputs(here, name):
    source = here.write(f"""
    torch.manual_seed(0)
    weight, lstm = torch.randn(6, 6), nn.LSTM(6, 3, num_layers=2)
    def forward(x):{FUNCTIONS[name]}
    def make():
        return forward, (torch.randn(4, 6),)
    """)
    result = here.check("-o", "model.gstep")
    assert raised(result) == []
    assert all(run["replay"]["exact"] for run in result["runs"][2:])
    forward, x = load_module(source).forward, torch.randn(4, 6) * 3
    source.unlink()
    outputs = here.replay(inputs=[x])
    expected = tree_leaves(forward(x))
    assert len(outputs) == len(expected)
    for index, tensor in enumerate(expected):
        assert_same_bits(outputs[f"output.{index}"], tensor)


SPECIAL_STATE = {
    "sparse COO": ("weight.relu().to_sparse()", "torch.sparse.mm(state, x.T)"),
    "sparse CSR": ("weight.relu().to_sparse_csr()", "state @ x.T"),
    "nested": (
        "torch.nested.nested_tensor([weight[:2], weight[2:]])",
        "x @ (state * 2).to_padded_tensor(0.0)[0].T",
    ),
    "quantized": ("torch.quantize_per_tensor(weight, 0.1, 3, torch.qint8)", "x @ state.dequantize()"),
    "quantized by channel": (
        "torch.quantize_per_channel(weight, torch.rand(6) + 0.1, torch.arange(6), 0, torch.qint8)",
        "x @ state.dequantize()",
    ),
    "packed quantized weights": (
        "torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(6, 3)))",
        "state(x)",
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SPECIAL_STATE)
def test_state_that_is_no_plain_memory_is_saved(here, name):
    source = here.write(f"""
    torch.manual_seed(0)
    weight = torch.randn(6, 6)
    state = {SPECIAL_STATE[name][0]}
    def forward(x):
        return {SPECIAL_STATE[name][1]}
    def make():
        return forward, (torch.randn(4, 6),)
    """)
    here.check("-o", "model.gstep")
    x = torch.randn(4, 6)
    assert_same_bits(here.replay(inputs=[x])["output.0"], load_module(source).forward(x))


def test_pytrees_are_numbered_in_order(here):
    here.write("""
        from collections import namedtuple
        from dataclasses import dataclass
        Pair = namedtuple("Pair", "left right")
        @dataclass(frozen=True)
        class Box:
            inner: torch.Tensor
            label: str = "box"
        def forward(batch, box, nothing, *, pair):
            return {"z": Box(batch["z"] - batch["a"]), "none": nothing, "a": [box.inner * pair.right, 3]}
        def make():
            new = lambda: torch.randn(2)
            return forward, ({"z": new(), "a": new()}, Box(new()), None), {"pair": Pair(None, new())}
    """)
    assert here.check("-o", "model.gstep")["verdict"] == "replayable"
    z, a, inner, right = inputs = list(torch.randn(4, 2))
    outputs = here.replay(inputs=inputs)
    assert_same_bits(outputs["output.0"], z - a)
    assert_same_bits(outputs["output.1"], inner * right)


def test_overlapping_examples_become_separate_inputs(here):
    here.write("""
        def make():
            text = torch.randn(9)
            return torch.sub, (text[:-1], text[1:])
    """)
    here.check("-o", "model.gstep")
    left, right = torch.randn(2, 8)
    assert_same_bits(here.replay(inputs=[left, right])["output.0"], left - right)


def test_a_training_step_starts_from_the_state_and_generator_at_capture(here):
    source = here.write("""
        from torch.utils.checkpoint import checkpoint
        def make():
            torch.manual_seed(0)
            model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
            own = torch.Generator().manual_seed(5)
            def step(x):
                optimizer.zero_grad()
                x = x + torch.randn(x.shape, generator=own, device=x.device)
                loss = checkpoint(model, x, use_reentrant=False).square().mean()
                loss.backward()
                optimizer.step()
                return loss.detach()
            step.model = model
            return step, inputs(0)
        def inputs(run):
            return (torch.randn(6, 4, generator=torch.Generator().manual_seed(run)),)
    """)
    assert raised(here.check("-o", "model.gstep", "--inputs", "model.py:inputs")) == []
    reference = load_module(source)
    step, _ = reference.make()
    for run in range(2):
        step(*reference.inputs(run))
    (unseen,) = reference.inputs(99)
    outputs = here.replay(inputs=[unseen])
    assert_same_bits(outputs["output.0"], step(unseen))
    for name, tensor in step.model.state_dict().items():
        assert_same_bits(outputs[f"state.{name}"], tensor)
    for name, weight in step.model.named_parameters():
        assert_same_bits(outputs[f"grad.{name}"], weight.grad)


def test_the_model_is_left_as_it_was_found(here):
    here.write("""
        import atexit, copy, random
        def make():
            model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout())
            model.register_buffer("seen", torch.zeros(4))
            model[0].weight.grad = torch.ones(4, 4)
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            own, example = torch.Generator(), torch.randn(3, 4)
            def step(x):
                model.seen = model.seen + x.mul_(2).sum(0) + random.random() + torch.rand(1, generator=own)
                model(x).sum().backward()
                optimizer.step()
            def everything():
                return copy.deepcopy([model.state_dict(), [p.grad for p in model.parameters()], example,
                                      torch.get_rng_state(), own.get_state(), random.getstate()[1]])
            before = everything()
            atexit.register(lambda: torch.save([before, everything()], "states.pt"))
            return step, (example,)
    """)
    here.check()
    before, after = torch.load(here / "states.pt")
    torch.testing.assert_close(after, before, rtol=0, atol=0)


def test_watching_keeps_the_fused_transformer_path(here):
    here.write("""
        def make():
            return nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval(), (torch.randn(2, 3, 8),)
    """)
    result = here.check()
    assert (result["verdict"], result["ops"]) == ("replayable", 1)


def test_custom_ops_replay_only_once_their_module_is_named(here):
    source = here.write("""
        from torchvision.ops import roi_align
        @torch.library.custom_op("example::jitter_", mutates_args=["x"])
        def jitter_(x: torch.Tensor) -> None:
            x.add_(torch.rand_like(x))
        def forward(image, boxes):
            crops = roi_align(image, boxes, 2)
            jitter_(crops)
            return crops
        def make():
            torch.manual_seed(0)
            return forward, inputs(0)
        def inputs(run):
            image = torch.randn(1, 2, 8, 8, generator=torch.Generator().manual_seed(run))
            return image, torch.tensor([[0.0, 1, 1, 6, 5]])
    """)
    assert raised(here.check("-o", "model.gstep", "--warm-ups", "0", "--inputs", "model.py:inputs")) == []
    refusal = here.run("replay", "model.gstep", "--save", "out.safetensors", status=2)
    assert "--import torchvision" in refusal.stderr
    reference = load_module(source)
    forward, _ = reference.make()
    expected = forward(*reference.inputs(7))
    assert_same_bits(here.replay("--import", "model.py", inputs=reference.inputs(7))["output.0"], expected)


def test_until_gives_values_from_before_later_writes(here, saved):
    model, (x,) = load_module(saved / "model.py").make()
    before_relu = model[0](x)
    assert (before_relu < 0).any()
    assert_same_bits(
        here.replay("--until", "module:0", capture=saved / "model.gstep")["output.0"], before_relu
    )
    assert_same_bits(
        here.replay("--until", "2", capture=saved / "model.gstep")["output.0"], before_relu.relu()
    )


def test_each_op_has_its_module_line_storages_and_time(here):
    here.write("""
        class Outer(nn.Module):
            def __init__(self):
                super().__init__()
                self.inner = nn.Sequential(nn.Linear(3, 3, bias=False))
            def forward(self, x):
                y = self.inner(x)
                return y.exp()
        def make():
            return Outer(), (torch.randn(2, 3),)
    """)
    here.check("-o", "model.gstep", "--train")
    rows = CaptureFile(here / "model.gstep").rows
    work = [op for op in rows("ops") if op["kind"] == "work" and op["call"] >= 0]
    assert [
        (
            rows("operators")[op["operator"]]["name"],
            rows("modules")[rows("calls")[op["call"]]["module"]]["path"],
            op["backward"],
            op["forward_op"],
        )
        for op in work
    ] == [
        ("aten::mm", "inner.0", 0, -1),
        ("aten::exp", "", 0, -1),
        ("aten::mul", "", 1, 2),
        ("aten::mm", "inner.0", 1, 1),
    ]
    assert work[1]["reads"] == work[0]["writes"]
    assert rows("frames")[rows("stacks")[work[1]["stack"]]["frame"]]["line"] == 11
    assert all(time["duration_ns"] > 0 for time in rows("times"))


def test_fresh_inputs_keep_range_and_values_and_the_capture_takes_the_example(here):
    here.write("""
        import atexit
        seen = []
        def make():
            example = (torch.rand(500) * 2 + 5, torch.arange(50), torch.arange(50) < 10)
            atexit.register(lambda: torch.save([example, seen], "seen.pt"))
            return (lambda *inputs: seen.append(inputs)), example
    """)
    here.check("--warm-ups", "1", "--retraces", "2", "--no-timing")
    example, seen = torch.load(here / "seen.pt")
    assert len(seen) == 4
    torch.testing.assert_close(seen.pop(1), example, rtol=0, atol=0)
    for floats, integers, mask in seen:
        assert example[0].min() <= floats.min() and floats.max() <= example[0].max()
        assert not torch.equal(floats.sort().values, example[0].sort().values)
        assert integers.tolist() != sorted(integers.tolist()) == list(range(50))
        assert mask.sum() == 10 and not torch.equal(mask, example[2])
