"""A prepared model gives the model's own result, or raises."""

import collections
import contextlib
import contextvars
import copy
import dataclasses
import functools
import itertools
import operator
import os
import pickle
import random
import sys
import threading
import time
import types
from unittest import mock

import graphstep
import numpy
import pytest
import torch
import torch.nn.functional as F
from commands import assert_same_bits
from torch import nn

VARIABLE = contextvars.ContextVar("scale", default=1.0)
GLOBAL_SCALE = 1.0


class AttributeDict(dict):
    __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: object


class Net(nn.Module):
    def __init__(self, gain):
        super().__init__()
        self.lin, self.gain, self.step = nn.Linear(4, 4), gain, 0

    def forward(self, x):
        return self.lin(x) * self.gain(self)


def holding(value, read):
    model = Net(lambda module: read(module.held)).eval()
    model.held = value
    return model


def with_class_default():
    return type("Settings", (), {"scale": 1.0})()


def with_default_argument():
    return lambda scale=1.0: scale


def with_cell():
    scale = 1.0
    return lambda: scale


def cached_settings():
    return functools.cache(lambda: types.SimpleNamespace(scale=1.0))


def with_scale(owner):
    owner.scale = 1.0
    return owner


def set_scale(owner):
    owner.scale = 2.0


def matching(held):
    match held:
        case types.SimpleNamespace(scale=scale):
            return scale


def scale_of(held):
    return held.scale


def namespace():
    return types.SimpleNamespace(scale=1.0)


# What the model holds, how it reads that, and a change.
READS = {
    "class default": (with_class_default, scale_of, set_scale),
    "class attribute": (with_class_default, scale_of, lambda held: set_scale(type(held))),
    "getattr": (types.SimpleNamespace, lambda held: getattr(held, "scale", 1.0), set_scale),
    "hasattr": (types.SimpleNamespace, lambda held: 1 + hasattr(held, "scale"), set_scale),
    "vars": (namespace, lambda held: vars(held)["scale"], set_scale),
    "attrgetter": (namespace, lambda held: operator.attrgetter("scale")(held), set_scale),
    "match": (namespace, matching, set_scale),
    "copy": (namespace, lambda held: copy.copy(held).scale, set_scale),
    "attribute dict": (lambda: AttributeDict(scale=1.0), scale_of, set_scale),
    "slot": (lambda: Slotted(1.0), scale_of, set_scale),
    "tensor in a slot": (
        lambda: Slotted(torch.ones(4)),
        scale_of,
        lambda h: setattr(h, "scale", h.scale * 2),
    ),
    "memory of that tensor": (
        lambda: Slotted(torch.ones(4)),
        scale_of,
        lambda held: setattr(held.scale, "data", held.scale * 2),
    ),
    "attribute of a tensor": (lambda: with_scale(torch.ones(1)), scale_of, set_scale),
    "module": (lambda: with_scale(types.ModuleType("config")), scale_of, set_scale),
    "thread's own": (lambda: with_scale(threading.local()), scale_of, set_scale),
    "cached function": (cached_settings, lambda held: held().scale, lambda held: set_scale(held())),
    "nested": (lambda: {"a": [{"b": 1.0}]}, lambda h: h["a"][0]["b"], lambda h: h["a"][0].update(b=2.0)),
    "deep in C": (
        lambda: [[[[[[1.0]]]]]],
        lambda held: 1 + (held == [[[[[[1.0]]]]]]),
        lambda held: held[0][0][0][0][0].append(2.0),
    ),
    "missing key": (dict, lambda held: held.get("a", 1.0), lambda held: held.update(a=2.0)),
    "key test": (dict, lambda held: 2.0 if "a" in held else 1.0, lambda held: held.update(a=0)),
    "keywords": (lambda: {"number": 1.0}, lambda h: round(**h), lambda held: held.update(number=2.0)),
    "values": (
        lambda: {"a": namespace()},
        lambda h: next(iter(h.values())).scale,
        lambda h: set_scale(h["a"]),
    ),
    "order": (
        lambda: collections.OrderedDict(a=1.0, b=2.0),
        lambda held: next(iter(held.values())),
        lambda held: held.move_to_end("a"),
    ),
    "long list": (lambda: [1.0] * 500, lambda held: sum(held), lambda held: held.__setitem__(400, 2.0)),
    "slice": (lambda: [1.0, 1.0], lambda held: held[1:][0], lambda held: held.__setitem__(1, 2.0)),
    "deque": (lambda: collections.deque([1.0]), lambda held: held[-1], lambda held: held.append(2.0)),
    "set": (lambda: {"a"}, lambda held: len(held), lambda held: held.add("b")),
    "member": (lambda: {"a"}, lambda held: 1 + ("b" in held), lambda held: held.add("b")),
    "array element": (lambda: numpy.ones(3), lambda held: float(held[1]), lambda held: held.fill(2.0)),
    "array method": (lambda: numpy.ones(3), lambda held: float(held.sum()), lambda held: held.fill(2.0)),
    "default": (with_default_argument, lambda held: held(), lambda h: setattr(h, "__defaults__", (2.0,))),
    "closure": (with_cell, lambda held: held(), lambda h: setattr(h.__closure__[0], "cell_contents", 2.0)),
    "partial": (
        lambda: functools.partial(round, number=1.0),
        lambda held: held(),
        lambda held: held.keywords.update(number=2.0),
    ),
}


@pytest.mark.parametrize("kind", READS)
def test_a_change_to_what_the_call_read_is_refused(kind):
    make, read, change = READS[kind]
    model, x = holding(make(), read), torch.randn(2, 4)
    fast, before = graphstep.prepare(model, (x,)), model(x)
    assert_same_bits(fast(x), before)
    change(model.held)
    assert not torch.equal(model(x), before)
    with pytest.raises(graphstep.MismatchError):
        fast(x)


@contextlib.contextmanager
def variable_set():
    token = VARIABLE.set(2.0)
    yield
    VARIABLE.reset(token)


@contextlib.contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    yield
    torch.set_default_dtype(torch.float32)


def doubling(module, args, output):
    return output * 2


CHANGES = {
    "GLOBAL_SCALE is 2.0": lambda model: mock.patch.dict(globals(), GLOBAL_SCALE=2.0),
    "VARIABLE": lambda model: variable_set(),
    "TEST_SCALE": lambda model: mock.patch.dict(os.environ, TEST_SCALE="2"),
    "hook has been added to or removed from lin": lambda model: model.lin.register_forward_hook(doubling),
    "_global_forward_hooks": lambda model: nn.modules.module.register_module_forward_hook(doubling),
    "lin.forward": lambda model: mock.patch.object(model.lin, "forward", torch.tanh),
    "Linear.forward": lambda model: mock.patch.object(nn.Linear, "forward", lambda self, x: x),
    "F.linear": lambda model: mock.patch.object(F, "linear", lambda x, *weights: x),
    "get_default_dtype": lambda model: default_dtype(torch.float64),
    "flash_sdp": lambda model: nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH),
    "default device": lambda model: torch.device("meta"),
    "forward-mode": lambda model: torch.autograd.forward_ad.dual_level(),
}


@pytest.mark.parametrize("message", CHANGES)
def test_a_change_elsewhere_is_refused_until_it_is_undone(message):
    model = Net(lambda _: GLOBAL_SCALE * VARIABLE.get() * float(os.environ.get("TEST_SCALE", "1")))
    x = torch.randn(2, 4)
    fast = graphstep.prepare(model, (x,))
    with CHANGES[message](model), pytest.raises(graphstep.MismatchError, match=message):
        fast(x)
    assert_same_bits(fast(x), model(x))


def test_what_the_call_does_not_read_or_writes_first_may_change():
    def gain(module):
        module.width = module.held["width"]
        module.step += 1
        module.log.append(f"call {module.step}")
        return module.width if module.held["on"] else module.unused

    model, x = Net(gain), torch.randn(2, 4)
    model.held, model.log, model.unused = {"on": True, "width": 1000.0, "other": 1}, [], 1.0
    fast = graphstep.prepare(model, (x,))
    model.held.update(other=2, new=3, width=float("1000"))
    model.unused, model.width, model.fresh = 2.0, 5, None
    expected = model(x)
    assert_same_bits(fast(x), expected)
    assert fast.findings == []


def counting(gain):
    def advance(module):
        module.step += 1
        return gain(module.step)

    return advance


def through_an_attribute(module):
    module.step += 1
    module.is_late = module.step > 100
    return 2.0 if module.is_late else 1.0


def by_length(module):
    module.held.append(None)
    return 2.0 if len(module.held) > 50 else 1.0


def by_host_tensor(module):
    module.count.add_(1)
    return module.count


def only_counting(module):
    module.count += 1
    return 1.0


def logging_now_and_then(module):
    module.step += 1
    if module.step % 100 == 0:
        print("at step", module.step)
    return 1.0


def returning_its_count(module):
    module.step += 1
    gain, _ = (lambda *pair: pair)(module.lin.bias, module.step)
    return gain.sum()


def drawing(draw, rate=1e-9):
    return lambda module: 2.0 if draw() < rate else 1.0


STEERED = {
    "warm-up": (counting(lambda step: 0.1 if step <= 10 else 1.0), "host-control"),
    "every tenth": (counting(lambda step: 2.0 if step % 10 == 0 else 1.0), "host-control"),
    "staircase": (counting(lambda step: 0.5 ** (step // 8)), "frozen-value"),
    "table": (counting(lambda step: [1.0, 2.0][min(step // 20, 1)]), "frozen-value"),
    "loop": (counting(lambda step: sum(1.0 for _ in range(1 + step // 20))), "host-control"),
    "attribute": (through_an_attribute, "host-control"),
    "length": (by_length, "host-control"),
    "iterator": (lambda module: 1.0 + next(module.counter) // 20, "frozen-value"),
    "host tensor": (by_host_tensor, "frozen-value"),
    "random": (drawing(random.random), "host-control"),
    "own random": (drawing(random.Random(0).random), "host-control"),
    "randint": (drawing(lambda: random.randint(0, 10**9), 1), "host-control"),
    "numpy": (drawing(numpy.random.rand), "host-control"),
    "numpy generator": (drawing(numpy.random.default_rng(1).random), "host-control"),
    "numpy's choice": (drawing(lambda: numpy.random.choice(10**9), 1), "host-control"),
    "layer picked": (lambda module: random.choices([abs, float], [10**9, 1])[0](1.0), "host-control"),
    "clock": (lambda module: 1.0 + time.time() // 10**10, "frozen-value"),
    "torch.rand": (drawing(lambda: torch.rand([])), "host-control"),
    "tolist": (drawing(lambda: torch.rand(3).tolist()[1]), "host-control"),
}


@pytest.mark.parametrize("kind", STEERED)
def test_a_value_that_can_steer_later_calls_is_an_error(kind):
    gain, rule = STEERED[kind]
    model = Net(gain)
    model.held, model.counter, model.count = [], itertools.count(), torch.tensor(0.0)
    with pytest.raises(graphstep.CaptureError) as refusal:
        graphstep.prepare(model, (torch.randn(2, 4),))
    errors = [finding for finding in refusal.value.findings if finding.severity == "error"]
    assert [(finding.rule, finding.file) for finding in errors] == [(rule, __file__)]


@pytest.mark.parametrize(
    "gain",
    [
        drawing(lambda: torch.rand([]), rate=0.0),
        drawing(lambda: random.uniform(0, 1), rate=0),
        drawing(lambda: random.Random(3).random(), rate=0.5),
        counting(lambda step: print(step) or 1.0),
        lambda module: random.Random(3).choice([abs, float])(1.0),
        only_counting,
        logging_now_and_then,
        returning_its_count,
    ],
    ids=[
        "LayerDrop of 0",
        "uniform",
        "seeded in the call",
        "printed",
        "picked with a seed",
        "tensor that only counts",
        "logged",
        "beside a tensor",
    ],
)
def test_a_value_that_steers_nothing_is_harmless(gain):
    model, x = Net(gain), torch.randn(2, 4)
    model.count = torch.tensor(0)
    assert_same_bits(graphstep.prepare(model, (x,))(x), model(x))


def test_guards_are_recorded_under_a_coverage_tool_which_gets_its_place_back():
    def tool(frame, event, argument):
        return None

    model, x = holding(namespace(), scale_of), torch.randn(2, 4)
    sys.settrace(tool)
    try:
        fast = graphstep.prepare(model, (x,))
        assert sys.gettrace() is tool
    finally:
        sys.settrace(None)
    set_scale(model.held)
    with pytest.raises(graphstep.MismatchError, match=r"held\.scale is 2\.0, but was 1\.0"):
        fast(x)


@pytest.mark.parametrize("partial", [False, True])
def test_an_input_that_needs_a_gradient_is_refused_in_inference(partial):
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh())
    call = (lambda x: model(x) * x.sum().item()) if partial else model
    x = torch.randn(2, 4, requires_grad=True)
    fast = graphstep.prepare(call, (x,), partial=partial)
    with pytest.raises(graphstep.MismatchError, match="training=True"):
        fast(x)
    with torch.no_grad():
        assert_same_bits(fast(x), call(x))


@pytest.mark.filterwarnings("ignore:the model changes an input's shape")
@pytest.mark.parametrize(
    "model",
    [
        lambda x, y: x.t_(),
        lambda x, y: x.unsqueeze_(0) * 2,
        lambda x, y: x.contiguous().mul_(2),
        lambda x, y: x.mul_(2) + y,
        lambda x, y: x * x.stride(0),
        lambda x, y: torch.ops.aten._unsafe_masked_index(x[0], x[1] > -9, [(y[0] > 0).long()], 0),
        lambda x, y: F.max_pool1d(x, 2),
    ],
)
@pytest.mark.parametrize("arrange", [lambda x: (x, -x), lambda x: (x.t(), -x), lambda x: (x, x)])
def test_inputs_of_any_layout_end_up_as_the_model_leaves_them(model, arrange):
    fast = graphstep.prepare(model, (torch.randn(3, 3), torch.randn(3, 3)))
    for values in torch.randn(2, 3, 3):
        ours, theirs = arrange(values.clone()), arrange(values.clone())
        assert_same_bits(fast(*ours), model(*theirs))
        assert_same_bits(ours[0], theirs[0])


def test_folded_weights_follow_a_write_through_data():
    model, x = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)).eval(), torch.randn(2, 3, 5, 5)
    fast = graphstep.prepare(model, (x,), fold_batch_norm=True)
    for tensor in (model[0].weight, model[1].bias, model[1].running_var):
        tensor.data.view(-1)[1] += 1
        torch.testing.assert_close(fast(x), model(x))


def test_spectral_norm_trains():
    models = []
    for _ in range(2):
        torch.manual_seed(0)
        models.append(nn.utils.spectral_norm(nn.Linear(4, 4)))
    fast = graphstep.prepare(models[0], (torch.randn(2, 4),), training=True)
    for x in torch.randn(3, 2, 4):
        for call in (fast, models[1]):
            call(x).square().sum().backward()
        assert_same_bits(models[0].weight_orig.grad, models[1].weight_orig.grad)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_prepared_model_stands_in_for_a_submodule_and_is_copied(duplicate):
    net, x = nn.Sequential(nn.Linear(4, 4), nn.Tanh()), torch.randn(2, 4)
    expected, keys = net(x), list(net.state_dict())
    net[0] = graphstep.prepare(net[0], (x,), training=True)
    assert (list(net.state_dict()), net[0].out_features) == (keys, 4)
    twin = duplicate(net)
    twin(x).sum().backward()
    assert twin[0].weight.grad is not None and net[0].weight.grad is None
    with torch.no_grad():
        twin[0].weight.zero_()
    assert_same_bits(net(x), expected)
    assert_same_bits(twin(x), net[0].bias.tanh().expand(2, 4))


class Columns(nn.Module):
    def __init__(self):
        super().__init__()
        self.user, self.weekday = nn.Embedding(1000, 4), nn.Embedding(7, 4)

    def forward(self, ids):
        return self.user(ids[:, 0]) + self.weekday(ids[:, 1])


@pytest.mark.parametrize(
    ("model", "args", "untested"),
    [
        (Columns(), (torch.tensor([[500, 0], [20, 1], [999, 6], [70, 1]]),), "first dimension only"),
        (nn.EmbeddingBag(10, 4), (torch.arange(8), torch.tensor([0, 3, 5, 6])), "first dimension only"),
        (lambda x: x.long() + 1, (torch.tensor([1, 5, 8], dtype=torch.uint16),), None),
    ],
)
def test_inputs_that_shuffling_would_break_are_varied_less(model, args, untested):
    fast = graphstep.prepare(model, args)
    assert_same_bits(fast(*args), model(*args))
    assert [untested in finding.message for finding in fast.findings] == [True] * bool(untested)
