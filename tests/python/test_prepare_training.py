"""`graphstep.prepare(training=True)` against eager training of a twin."""

import copy
import gc
import weakref

import graphstep
import pytest
import torch
import torch.nn.functional as F
import torchvision
from commands import assert_same_bits
from torch import nn
from torch.utils.checkpoint import checkpoint


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def twins(model, *example, **options):
    twin = copy.deepcopy(model)
    return graphstep.prepare(model, example, training=True, **options), twin


def assert_same_gradients(model, twin):
    for name, weight in model.named_parameters():
        if (expected := twin.get_parameter(name).grad) is None:
            assert weight.grad is None, name
        else:
            assert_same_bits(weight.grad, expected)


def transformer():
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.2, batch_first=True)
    return nn.Sequential(nn.Embedding(10, 16), layer, nn.Flatten(), nn.Linear(80, 10))


@pytest.mark.parametrize(
    ("build", "batch", "optimizer"),
    [
        (
            lambda: torchvision.models.resnet18(num_classes=10),
            lambda: torch.randn(4, 3, 32, 32),
            lambda weights: torch.optim.SGD(weights, 0.01, momentum=0.9),
        ),
        (transformer, lambda: torch.randint(10, (4, 5)), lambda weights: torch.optim.AdamW(weights, 0.01)),
    ],
    ids=["resnet18", "transformer"],
)
def test_twenty_steps_equal_eager(build, batch, optimizer):
    def train(call, module):
        torch.manual_seed(1)
        stepper, losses = optimizer(module.parameters()), []
        for step in range(20):
            stepper.zero_grad(set_to_none=step % 2 == 0)
            losses.append(F.cross_entropy(call(batch()), torch.randint(10, (4,))))
            losses[-1].backward()
            stepper.step()
        return torch.stack(losses)

    model = build()
    prepared, twin = twins(model, batch())
    assert all(weight.grad is None for weight in model.parameters())
    assert_same_bits(train(prepared, model), train(twin, twin))
    for name, tensor in model.state_dict().items():
        assert_same_bits(tensor, twin.state_dict()[name])


def small():
    return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2), nn.Softmax(1))


@pytest.mark.parametrize("in_example", [True, False])
def test_input_gradients(in_example):
    model = small()
    prepared, twin = twins(model, torch.randn(5, 3, requires_grad=in_example))
    x = torch.randn(5, 3, requires_grad=True)
    mine, theirs = (torch.autograd.grad(call(x * 2).square().sum(), x)[0] for call in (prepared, twin))
    assert_same_bits(mine, theirs)


def test_several_calls_before_backward_and_retained_graphs():
    model = small()
    prepared, twin = twins(model, torch.randn(5, 3))
    first, second = torch.randn(2, 5, 3)
    for call in (prepared, twin):
        loss = (call(first) * call(second)).sum()
        with torch.no_grad():
            assert not call(first).requires_grad
        loss.backward(retain_graph=True)
        loss.backward()
        with pytest.raises(RuntimeError, match="a second time"):
            loss.backward()
    assert_same_gradients(model, twin)


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right, self.idle, self.frozen = (nn.Linear(3, 3) for _ in range(4))
        self.frozen.requires_grad_(False)
        self.a, self.b = nn.Parameter(torch.zeros(5, 3)), nn.Parameter(torch.zeros(5, 3))

    def forward(self, x):
        left = self.left(self.frozen(x)) + self.a + self.b
        return {"left": left, "again": left, "right": self.right(x), "label": left.argmax(1), "x": x.sin()}


def test_unused_outputs_and_weights_get_no_gradient():
    model, x = Heads(), torch.randn(5, 3)
    prepared, twin = twins(model, x)
    for call in (prepared, twin, prepared, twin):
        result = call(x)
        assert [value.requires_grad for value in result.values()] == [True, True, True, False, False]
        (result["left"] * x + result["again"].square()).sum().backward()
    assert model.right.weight.grad is None
    assert_same_gradients(model, twin)


class Auxiliary(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.linear, self.gate = nn.Embedding(5, 3, sparse=True), nn.Linear(3, 3), nn.Linear(3, 1)

    def forward(self, ids):
        h = self.linear(self.table(ids))
        self.penalty, usage = h.square().mean(), self.gate(h).sum()
        distances = (h[:, None] - h).square().sum(-1).sqrt()
        return h, usage, usage.detach(), distances


def test_stored_detached_and_unused_outputs():
    model, ids = Auxiliary(), torch.arange(4)
    prepared, twin = twins(model, ids)
    for call, module in [(prepared, model), (twin, twin)] * 2:
        h, usage, logged, _ = call(ids)
        assert not logged.requires_grad
        (h.sin().sum() + usage + module.penalty).backward()
    for mine, theirs in zip(model.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(mine.grad.to_dense(), theirs.grad.to_dense())


def test_what_autograd_cannot_do_here_is_refused():
    x = torch.randn(5, 3, requires_grad=True)
    with pytest.raises(RuntimeError, match="no second derivatives"):
        torch.autograd.grad(twins(small(), x)[0](x).sum(), x, create_graph=True)
    with pytest.raises(graphstep.CaptureError, match="inplace=True"):
        twins(nn.Sequential(nn.ReLU(inplace=True), small()), x * 2)


def test_hooks_on_weights_run_once():
    model, x = small(), torch.randn(5, 3)
    twin = copy.deepcopy(model)
    for module in (model, twin):
        module[0].weight.register_hook(lambda gradient: gradient * 3)
    for call in (graphstep.prepare(model, (x,), training=True), twin):
        call(x).log().sum().backward()
    assert_same_gradients(model, twin)


@pytest.mark.parametrize("written", ["input", "output", "weight"])
def test_autograd_objects_when_a_saved_tensor_is_written(written):
    model, x = small(), torch.randn(5, 3)
    output = graphstep.prepare(model, (x,), training=True)(x)
    with torch.no_grad():
        {"input": x, "output": output, "weight": model[2].weight}[written].add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        output.sum().backward()


def test_an_optimizer_that_rebinds_and_a_weight_that_is_frozen():
    model, x = small(), torch.randn(5, 3)
    prepared, twin = twins(model, x)
    for call, module in [(prepared, model), (twin, twin)] * 3:
        call(x).log().sum().backward()
        for weight in module.parameters():
            weight.data = weight.data - 0.1 * weight.grad
    assert_same_gradients(model, twin)
    model[0].bias.requires_grad_(False)
    with pytest.raises(graphstep.MismatchError, match=r"0\.bias has requires_grad=False"):
        prepared(x)


class Checkpointed(nn.Module):
    def __init__(self, middle):
        super().__init__()
        self.block = nn.Sequential(nn.Linear(3, 3), middle, nn.Linear(3, 3))

    def forward(self, x):
        return checkpoint(self.block, x, use_reentrant=False)


def test_checkpoints_work_unless_they_rewind_a_generator(tmp_path, monkeypatch):
    model, x = Checkpointed(nn.GELU()), torch.randn(5, 3)
    for call in (both := twins(model, x)):
        call(x).square().sum().backward()
    assert_same_gradients(model, both[1])
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(graphstep.CaptureError, match="reseeded-generator"):
        twins(Checkpointed(nn.Dropout()), x)


def test_partial_training():
    class Sparse(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem, self.body = nn.Sequential(nn.Linear(3, 3), nn.ELU()), small()

        def forward(self, x):
            x = self.body(self.stem(x))
            return x[x > 0.5]

    model, x = Sparse(), torch.randn(5, 3)
    prepared, twin = twins(model, x, partial=True)
    assert sorted(prepared.parts) == ["body", "stem"]
    for call in (prepared, twin):
        call(x).sum().backward()
    assert_same_gradients(model, twin)


def test_nothing_outlives_the_step_or_the_prepared_model():
    model = small()
    prepared = graphstep.prepare(model, (torch.randn(5, 3),), training=True)
    x = torch.randn(5, 3)
    loss = prepared(x).sum()
    saved_input, weight = weakref.ref(x.untyped_storage()), weakref.ref(model[0].weight.untyped_storage())
    del x
    assert saved_input() is not None
    loss.backward()
    assert saved_input() is None
    del model, prepared, loss
    gc.collect()
    assert weight() is None


def test_a_sparse_result_passes_its_gradient_back():
    pattern = torch.eye(3).to_sparse_csr()

    def forward(x):
        return torch.sparse.sampled_addmm(pattern, x, x.T)

    prepared = graphstep.prepare(forward, (torch.randn(3, 2, requires_grad=True),), training=True)
    x = torch.randn(3, 2, requires_grad=True)
    ours, theirs = (torch.autograd.grad(call(x).values().square().sum(), x) for call in (prepared, forward))
    torch.testing.assert_close(ours, theirs)


def test_a_result_that_passes_no_gradient_back_still_requires_one():
    prepared = graphstep.prepare(lambda x: x.norm(0), (torch.ones(3, requires_grad=True),), training=True)
    x = torch.ones(3, requires_grad=True)
    ours, theirs = (torch.autograd.grad(y, x, allow_unused=True) for y in (prepared(x), x.norm(0)))
    assert ours == theirs == (None,)
