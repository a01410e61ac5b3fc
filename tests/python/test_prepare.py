"""`graphstep.prepare` for inference, against the model's own results."""

import copy
import dataclasses
import json
import pickle
import threading
from collections import namedtuple

import graphstep
import pytest
import torch
import torch.nn.functional as F
from commands import ROOT, assert_same_bits, load_module
from torch import nn
from torch.utils._pytree import tree_leaves

Pair = namedtuple("Pair", "first second")


@pytest.fixture(autouse=True)
def seeded_inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def network():
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(16, 2)]
    return nn.Sequential(*layers).eval()


def images():
    return torch.randn(2, 3, 4, 4)


def ops_of(call):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        call()
    return [event.name for event in profile.events()]


def test_outputs_are_the_callers_and_no_model_code_runs():
    model, calls = network(), []
    model.register_forward_hook(lambda *_: calls.append(1))
    prepared = graphstep.prepare(model, (images(),))
    calls.clear()
    inputs = [images() for _ in range(3)]
    outputs = [prepared(x) for x in inputs]
    assert calls == []
    assert_same_bits(torch.stack(outputs), torch.stack([model(x) for x in inputs]))


@dataclasses.dataclass
class Batch:
    values: torch.Tensor
    scale: float


class Cache:
    def __init__(self, keys):
        self.layers, self.length = [keys], len(keys)


def test_any_pytree_goes_in_and_out():
    def model(batch, parts, *, mode, mask=None):
        total = batch.values * batch.scale + parts["a"][0] - parts["b"].second
        return {"batch": Batch(total, 1.5), "rest": [Pair(total.T, None), mode], "cache": Cache(total * mask)}

    def call():
        a, b, c, d, e = torch.randn(5, 2, 3)
        return (Batch(a, 2.0), {"a": [b], "b": Pair(c, d)}), {"mode": "sum", "mask": e}

    prepared = graphstep.prepare(model, *call())
    args, kwargs = call()
    result, expected = prepared(*args, **dict(reversed(kwargs.items()))), model(*args, **kwargs)
    later = prepared(*call()[0], **kwargs)
    assert later["cache"] is not result["cache"] and later["rest"] is not result["rest"]
    assert (result["batch"].scale, result["rest"][0].second, result["rest"][1]) == (1.5, None, "sum")
    assert_same_bits(result["batch"].values, expected["batch"].values)
    assert_same_bits(result["cache"].layers[0], expected["cache"].layers[0])
    assert result["rest"][0].first.data_ptr() == result["batch"].values.data_ptr()


def test_tensors_in_slots_are_results_and_their_rebinding_is_seen():
    class Box:
        __slots__ = ("tensor",)

        def __init__(self, tensor):
            self.tensor = tensor

    scale = Box(torch.full((2,), 3.0))
    prepared = graphstep.prepare(lambda x: Box(x * scale.tensor), (torch.ones(2),))
    assert [prepared(torch.full((2,), value)).tensor.tolist() for value in (1.0, 2.0)] == [[3, 3], [6, 6]]
    scale.tensor = torch.zeros(2)
    with pytest.raises(graphstep.MismatchError):
        prepared(torch.ones(2))

    def accumulate(x):
        scale.tensor = scale.tensor + x
        return scale.tensor

    with pytest.raises(graphstep.CaptureError):
        graphstep.prepare(accumulate, (torch.ones(2),))
    assert scale.tensor.tolist() == [0, 0]


def test_a_result_that_hides_tensors_is_refused():
    class Hidden:
        def __init__(self, tensor):
            self.tensors = {tensor}

    def model(x):
        return Hidden(x + 1)

    with pytest.raises(graphstep.CaptureError, match="Hidden that hides tensors"):
        graphstep.prepare(model, (torch.ones(2),))


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((torch.ones(1, 3), 2), {}, r"args\[0\] is float32\[1×3\], but .* float32\[2×3\]"),
        ((torch.ones(2, 3).double(), 2), {}, r"is float64\[2×3\]"),
        ((torch.ones(2, 3, device="meta"), 2), {}, "is on meta"),
        ((torch.ones(2, 3).to_sparse(), 2), {}, "another layout"),
        ((torch.ones(2, 3), 3), {}, r"args\[1\] is 3, but the model was prepared for 2"),
        ((torch.ones(2, 3), 2.0), {}, "is 2.0, but"),
        ((torch.ones(2, 3), torch.tensor(2)), {}, "is a tensor, but"),
        ((None, 2), {}, "is None, but the model was prepared for a tensor"),
        ((torch.ones(2, 3),), {"power": 2}, r"has kwargs\['power'\] and lacks args\[1\]"),
    ],
)
def test_another_call_is_refused(args, kwargs, message):
    prepared = graphstep.prepare(lambda x, power: x**power, (torch.randn(2, 3), 2))
    with pytest.raises(graphstep.MismatchError, match=message):
        prepared(*args, **kwargs)
    assert prepared(torch.full((2, 3), 3.0), 2).eq(9).all()


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.scale, self.calls, self.note = nn.Linear(3, 3), 2.0, 0, "unused"

    def forward(self, x):
        self.calls += 1
        return F.dropout(self.linear(x) * self.scale, training=self.training)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: setattr(model, "scale", 3.0), "scale is 3.0, but was 2.0"),
        (lambda model: model.train(), "the model is in training mode"),
        (lambda model: setattr(model, "linear", nn.Linear(3, 3)), "linear has been replaced"),
        (lambda model: model.double(), "linear.weight has another shape, dtype"),
        (lambda model: setattr(model.linear, "bias", None), "linear.bias is no longer a tensor"),
    ],
)
def test_a_changed_model_is_refused(change, message):
    model, x = Scaled().eval(), torch.randn(2, 3)
    prepared = graphstep.prepare(model, x)
    model.note, model.scale = "changed", float("2")
    assert_same_bits(model(x), prepared(x))
    change(model)
    with pytest.raises(graphstep.MismatchError, match=message):
        prepared(x)


def test_weights_are_followed_wherever_they_go():
    model, x = network(), images()
    prepared = graphstep.prepare(model, (x,))
    vector = nn.utils.parameters_to_vector(model.parameters())
    for change in (
        lambda: model.load_state_dict(network().state_dict()),
        lambda: model.load_state_dict(network().state_dict(), assign=True),
        lambda: setattr(model[0].weight, "data", model[0].weight * 2),
        lambda: nn.utils.vector_to_parameters(vector * 3, model.parameters()),
    ):
        before = model(x)
        change()
        assert not torch.equal(before, model(x))
        torch.testing.assert_close(prepared(x), model(x))


def test_inputs_of_any_layout_and_writes_to_them():
    def model(x, y):
        x.mul_(2)
        return x, x[0], x + y

    same = torch.randn(3, 3)
    prepared = graphstep.prepare(model, (same, same))
    for make in (lambda big: big[3:6], lambda big: big[:3].T, lambda big: big[::2]):
        mine = torch.randn(6, 3)
        theirs, y = mine.clone(), torch.randn(3).expand(3, 3)
        x = make(mine)
        outputs = prepared(x, y)
        assert outputs[0] is x
        for output, expected in zip(outputs, model(make(theirs), y), strict=True):
            assert_same_bits(output, expected)
        assert_same_bits(mine, theirs)


def test_state_and_random_numbers_go_on_as_in_eager_calls():
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout())
    twin, x = copy.deepcopy(model), torch.randn(8, 4)
    generator = torch.get_rng_state()
    with pytest.warns(UserWarning, match="training mode"):
        prepared = graphstep.prepare(model, (x,))
    assert torch.equal(generator, torch.get_rng_state())
    outputs = [prepared(x) for _ in range(3)]
    torch.set_rng_state(generator)
    assert_same_bits(torch.stack(outputs), torch.stack([twin(x) for _ in range(3)]))
    for name, buffer in model.named_buffers():
        assert_same_bits(buffer, twin.get_buffer(name))


def test_what_never_changes_is_computed_once_and_still_the_callers():
    def model(x):
        table = torch.arange(4.0, device=x.device).cos()
        total = torch.ones(4, device=x.device)
        early = x * total
        total.add_(1)
        scratch = torch.zeros(4, device=x.device).add_(x)
        return x * table + early * total + scratch, table

    prepared = graphstep.prepare(model, (torch.randn(4),))
    x = torch.randn(4)
    assert "aten::cos" in ops_of(lambda: model(x)) and "aten::cos" not in ops_of(lambda: prepared(x))
    for _ in range(2):
        for output, expected in zip(prepared(x), model(x), strict=True):
            assert_same_bits(output, expected)
            output.zero_()


@torch.library.custom_op("graphstep_tests::remember", mutates_args=())
def remember(x: torch.Tensor) -> torch.Tensor:
    REMEMBERED.append(x)
    return x + 1


REMEMBERED = []


def test_resizing_sparse_complex_and_custom_ops():
    sparse = torch.eye(3).to_sparse()

    def model(x):
        grown = torch.add(x, 1, out=x.new_empty(0))
        return remember(torch.sparse.mm(sparse, grown) * 2) + torch.fft.fft(x).conj().imag

    prepared, x = graphstep.prepare(model, (torch.randn(3, 3),)), torch.randn(3, 3)
    for _ in range(2):
        assert_same_bits(prepared(x), model(x))
    assert_same_bits(REMEMBERED[-2], REMEMBERED[-1])
    REMEMBERED.clear()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.int32])
def test_python_numbers_round_as_in_eager_calls(dtype):
    def model(x):
        return x * 0.1, x / 3.3, x.add(1e-3, alpha=7), x - 16777217, x[0] * 1e-40, x * 1e39

    x = (torch.randn(100) * 100).to(dtype)
    for output, expected in zip(graphstep.prepare(model, (x * 2,))(x), model(x), strict=True):
        assert_same_bits(output, expected)


def test_a_sparse_tensor_made_in_the_call():
    places = torch.tensor([[0, 1], [1, 0]])

    def model(values, x):
        sparse = torch.sparse_coo_tensor(
            places, values * 2, (2, 2), check_invariants=False, is_coalesced=True
        )
        return torch.sparse.mm(sparse, x.sin() + x.cos())

    example = (torch.randn(2), torch.randn(2, 1))
    assert_same_bits(graphstep.prepare(model, example)(*example), model(*example))


def test_tensors_that_the_call_stores_are_stored_again():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.features, self.history = network(), {}, []
            self.body[1].register_forward_hook(lambda _, x, y: self.features.update(norm=(y.mean(), 1)))

        def forward(self, batch):
            self.logits = batch["seen"] = self.body(batch["x"])
            self.history.append(self.logits.sum())
            return self.logits + 1

    model, x = Net().eval(), images()
    with pytest.warns(UserWarning, match=r"sets or removes args\[0\]\['seen'\]"):
        prepared = graphstep.prepare(model, ({"x": images()},))
    model.history.clear()
    stored = [(call({"x": x}), model.logits, model.features["norm"][0]) for call in (prepared, model)]
    for mine, theirs in [*zip(*stored, strict=True), model.history]:
        assert_same_bits(mine, theirs)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: setattr(model[0], "stride", (2, 2)),
        lambda model: setattr(model[0], "bias", nn.Parameter(torch.ones(3))),
        lambda model: setattr(model[0].weight, "data", model[0].weight.data.transpose(0, 1)),
        lambda model: setattr(model[1], "act", torch.tanh),
        lambda model: model[1].settings.update(scale=3),
        lambda model: setattr(model[1], "shift", 2),
        lambda model: model.append(nn.ReLU()),
    ],
)
def test_less_plain_changes_are_refused(change):
    class Act(nn.Module):
        def forward(self, x):
            return self.act(x) * self.settings["scale"] + getattr(self, "shift", 0)

    model, x = nn.Sequential(nn.Conv2d(3, 3, 1, bias=False), Act()), images()
    vars(model[1]).update(act=torch.sin, settings={"scale": 2}, shift=1)
    prepared = graphstep.prepare(model, x)
    assert_same_bits(prepared(x), model(x))
    change(model)
    with pytest.raises(graphstep.MismatchError):
        prepared(x)


def test_autocast_is_part_of_the_capture():
    model, x = nn.Linear(4, 4), torch.randn(2, 4)
    with torch.enable_grad(), torch.autocast("cpu"):
        model(x)
        prepared = graphstep.prepare(model, (x,))
    model.weight.mul_(2)
    with torch.autocast("cpu"):
        assert_same_bits(prepared(x), model(x))
    with pytest.raises(graphstep.MismatchError, match="autocast is off"):
        prepared(x)


def test_inference_mode_and_threads():
    model = network()
    with torch.inference_mode():
        prepared = graphstep.prepare(model, (images(),))
        x = images()
        assert_same_bits(prepared(x), model(x))
    inputs, outputs = [images() for _ in range(4)], {}

    def serve(number):
        outputs[number] = [prepared(inputs[number]) for _ in range(50)]

    threads = [threading.Thread(target=serve, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for number, x in enumerate(inputs):
        assert_same_bits(torch.stack(outputs[number]), model(x).expand(50, 2, 2))


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.Tanh())

    def forward(self, x):
        x = self.body(x)
        return x[x > 0]


@pytest.fixture
def own_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def test_the_error_carries_findings_and_a_capture(here, own_temporary_folder):
    model, x = Gated(), torch.randn(3, 4)
    with pytest.raises(graphstep.CaptureError, match="partial=True") as caught:
        graphstep.prepare(model, (x,))
    error = pickle.loads(pickle.dumps(caught.value))
    [finding] = [finding for finding in error.findings if finding.severity == "error"]
    assert (finding.rule, finding.file) == ("dynamic-shape", __file__)
    assert finding.line == Gated.forward.__code__.co_firstlineno + 2 and str(error.capture) in str(error)
    assert_same_bits(here.replay(capture=error.capture)["output.0"], model(x))


def test_other_refusals(own_temporary_folder):
    def reseeding(x):
        torch.manual_seed(1)
        return x + torch.rand_like(x)

    counter = iter(range(100))
    for model, message in (
        (reseeding, "reseeded-generator"),
        (lambda x: (x + 1, next(counter)), r"result\[1\] is 2 in one call and 3"),
        (lambda x: x @ torch.ones(5), "the model raised RuntimeError"),
    ):
        with pytest.raises(graphstep.CaptureError, match=message):
            graphstep.prepare(model, (torch.randn(4),))
    with pytest.warns(UserWarning, match="all runs eagerly"):
        prepared = graphstep.prepare(reseeding, (torch.randn(4),), partial=True)
    assert_same_bits(prepared(torch.ones(4)), reseeding(torch.ones(4)))


def test_an_interrupt_is_no_finding_and_leaves_pytorch_as_it_was():
    def model(x):
        raise KeyboardInterrupt

    before = (torch.zeros, dict(vars(torch.Tensor)), nn.Module._call_impl)
    with pytest.raises(KeyboardInterrupt):
        graphstep.prepare(model, (torch.ones(1),))
    assert before == (torch.zeros, dict(vars(torch.Tensor)), nn.Module._call_impl)


def test_inputs_can_be_given_for_each_run():
    def model(x, ends):
        return x[ends]

    seen = []
    graphstep.prepare(
        model,
        (torch.randn(4), torch.tensor([0, 3])),
        inputs=lambda run: seen.append(run) or (torch.randn(4), torch.tensor([run % 4, 3])),
    )
    assert seen == list(range(6))


def test_partial_replays_parts_and_falls_back_for_other_shapes():
    model, calls = Gated(), []
    model.body[0].register_forward_hook(lambda *_: calls.append(1))
    prepared = graphstep.prepare(model, (torch.randn(3, 4),), partial=True)
    assert prepared.parts == ["body"] and prepared.findings[0].rule == "dynamic-shape"
    for rows, eager_calls in ((3, 0), (5, 1)):
        x = torch.randn(rows, 4)
        calls.clear()
        output = prepared(x)
        assert len(calls) == eager_calls
        assert_same_bits(output, model(x))
    assert "_compiled_call_impl" not in vars(model.body)


def test_partial_gives_ssdlites_detections():
    model, args = load_module(ROOT / "tests/models/zoo.py").ssdlite()
    # With the statistics that it is built with, every image gives the same detections.
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    model.head.train()(list(model.backbone.train()(torch.rand(4, 3, 320, 320)).values()))
    prepared = graphstep.prepare(model.eval(), args, partial=True)
    assert {"backbone", "head"} <= set(prepared.parts)
    pictures = [[torch.rand(3, 320, 320)], [torch.rand(3, 200, 260)]]
    detections = [prepared(picture) for picture in pictures]
    assert not torch.equal(detections[0][0]["scores"], detections[1][0]["scores"])
    for picture, found in zip(pictures, detections, strict=True):
        for tensor, expected in zip(tree_leaves(found), tree_leaves(model(picture)), strict=True):
            assert_same_bits(tensor, expected)


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = nn.Conv2d(3, 2, 1, bias=False), nn.Conv2d(3, 3, 3, padding=1)
        self.last, self.shared = nn.Conv2d(5, 5, 1, groups=5), nn.Conv2d(5, 5, 1)
        self.norms = nn.ModuleList(nn.BatchNorm2d(5, affine=number != 1) for number in range(3))

    def forward(self, x):
        x = self.norms[0](torch.cat([self.left(x), self.right(x)], 1)).relu_()
        x = self.shared(self.norms[1](self.last(x)))
        return self.norms[2](x) + x


def test_folding_batch_norms_shows_in_the_diff(here):
    model, x = Branches(), images()
    for tensor in model.norms.state_dict().values():
        tensor.copy_(torch.rand(tensor.shape) + 0.5)
    plain = graphstep.prepare(model.eval(), (x,))
    folded = graphstep.prepare(model, (x,), fold_batch_norm=True)
    assert ops_of(lambda: folded(x)).count("aten::native_batch_norm") == 1
    for _ in range(2):
        unseen = images()
        torch.testing.assert_close(folded(unseen), model(unseen))
        model.norms[0].running_var.mul_(2)
    for weight in model.parameters():
        weight.grad = torch.ones_like(weight)
    for change in (
        lambda: model.train()(images()),
        torch.optim.Adam(model.parameters(), 0.1, fused=True).step,
    ):
        change()
        torch.testing.assert_close(model.eval()(x), folded(x))

    plain.save(here / "plain.gstep")
    folded.save(here / "folded.gstep")
    assert_same_bits(here.replay(capture="folded.gstep")["output.0"], folded(x))
    diff = here.run("diff", "plain.gstep", "folded.gstep", status=1).stdout
    assert diff.count("native_batch_norm") == 2
    values = json.loads(here.run("diff", "plain.gstep", "folded.gstep", "--json").stdout)["values"]
    assert values["outputs"][0]["largest_difference"] < 1e-5
    assert values["verdict"] == "rounding"


def test_bad_arguments(tmp_path):
    for arguments, options, message in (
        ((3, ()), {}, "must be callable"),
        ((F.relu, {"x": 1}), {}, "args must be a tuple"),
        ((F.relu, (), [1]), {}, "kwargs must be a dict"),
        ((F.relu, ()), {"training": True, "fold_batch_norm": True}, "for inference"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            graphstep.prepare(*arguments, **options)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(OSError, match="is not a capture"):
        graphstep.prepare(F.relu, torch.ones(1)).save(tmp_path / "notes.txt")


def test_intermediate_results_get_no_new_memory_and_a_repeated_op_runs_once():
    def chain(x):
        return ((x.tanh() + 1) * (x.tanh() + 1)).sum(1).cos()

    prepared, x = graphstep.prepare(chain, (torch.randn(50, 33),)), torch.randn(50, 33)
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profile:
        first = prepared(x)
    assert [event.name for event in profile.events()].count("aten::tanh") == 1
    assert max(event.cpu_memory_usage for event in profile.events()) == first.nbytes
    prepared(torch.randn(50, 33))
    assert_same_bits(first, chain(x))


def written_in_between(x):
    y = x + 1
    first = y.exp()
    y[0] = 5
    return first - y.exp()


def result_written_later(x):
    first, second = x.exp(), x.exp()
    return first.mul_(2) - second


@pytest.mark.parametrize(
    "function",
    [
        written_in_between,
        result_written_later,
        lambda x: x.exp() - x.add_(1).exp(),
        lambda x: 1 / (x.abs() * 0.0) - 1 / (x.abs() * -0.0),
        lambda x: x[0].exp() - x[1].exp(),
        lambda x: x.exp() - x.t().exp(),
        lambda x: torch.rand_like(x) - torch.rand_like(x),
        lambda x: x.max(0)[1] * x.max(0)[0] + x.max(1)[0],
    ],
)
def test_ops_that_only_look_repeated_all_run(function):
    prepared, x = graphstep.prepare(function, (torch.randn(3, 3),)), torch.randn(3, 3)
    torch.manual_seed(1)
    actual = prepared(x.clone())
    torch.manual_seed(1)
    assert_same_bits(actual, function(x.clone()))
