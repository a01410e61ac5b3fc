"""Public architectures with random weights."""

import json
from unittest import mock

import pytest
import torch
from commands import ROOT, assert_same_bits, load_module, raised
from schedules import assert_nimbles_guarantees, exported_tasks
from torch.utils._pytree import tree_leaves

REPLAYABLE = """nasnet_large resnet50 resnet50_train inception_v3 densenet201 mnasnet0_5 vit_b_32
    efficientnet_b0 gpt2_narrow bert llama"""


def write_target(here, name):
    return here.write(f"""
        import sys
        sys.path.insert(0, {str(ROOT / "tests/models")!r})
        import zoo
        def make():
            torch.manual_seed(0)
            return zoo.{name}()
        def without_onednn():
            torch.backends.mkldnn.enabled = False
            return make()
        def with_one_weight_changed():
            model, args = without_onednn()
            model.layer3[2].conv2.weight.data[3, 4, 1, 1] *= 1.01
            return model, args
    """)


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


@pytest.mark.parametrize("name", REPLAYABLE.split())
def test_replay_equals_eager_on_unseen_inputs(here, name):
    source, train = write_target(here, name), name.endswith("train")
    result = here.check("-o", "model.gstep", "--warm-ups", "1", "--retraces", "1", *["--train"] * train)
    assert (result["verdict"], raised(result)) == ("replayable", [])
    assert result["runs"][-1]["replay"]["exact"] and result["runs"][-1]["replay"]["compared_ops"] > 40
    schedule = result["schedule"]
    assert_nimbles_guarantees(exported_tasks(here), schedule)
    assert schedule["streams"] == 1 or schedule["measured"]["multi_stream"]["equals_serial"]
    assert name != "inception_v3" or schedule["concurrency"] == 6

    model, (example,), *rest = load_module(source).make()
    kwargs = rest[0] if rest else {}
    unseen = torch.randn_like(example) if example.is_floating_point() else torch.randint_like(example, 3, 256)
    outputs = here.replay(inputs=[unseen, *tensors_in(kwargs)])
    (here / "model.gstep").unlink()
    with torch.set_grad_enabled(train), mock.patch("torch.cuda.is_current_stream_capturing", lambda: True):
        expected = tensors_in(model(unseen, **kwargs))
    for index, tensor in enumerate(expected):
        assert_same_bits(outputs[f"output.{index}"], tensor)
    if train:
        expected[0].sum().backward()
        for weight_name, weight in model.named_parameters():
            assert_same_bits(outputs[f"grad.{weight_name}"], weight.grad)


@pytest.mark.parametrize(
    ("name", "package"),
    [("ssdlite", "torchvision"), ("faster_rcnn", "torchvision"), ("gpt2_generate", "transformers")],
)
def test_findings_are_few_and_name_the_line_in_the_library(here, name, package):
    write_target(here, name)
    result = here.check("--no-timing")
    errors = [finding for finding in result["findings"] if finding["severity"] == "error"]
    assert result["verdict"] == "not-replayable" and len(errors) <= 10
    for error in errors:
        causes = [place for place in error["related"] if place["role"].startswith("the cause is here")]
        file = (causes or [error])[0]["file"]
        assert f"/{package}/" in file and "/torchvision/ops/" not in file
    if package == "torchvision":
        assert "backbone" in [part["module"] for part in result["replayable_submodules"]]


def test_onednn_is_rounding_and_a_changed_weight_is_real(here):
    write_target(here, "resnet50_train")
    for function in ("make", "without_onednn", "with_one_weight_changed"):
        here.check(
            "-o", function, "--warm-ups", "0", "--retraces", "0", "--no-timing", target=f"model.py:{function}"
        )

    values = json.loads(here.run("diff", "make", "without_onednn", "--json", status=0).stdout)["values"]
    logits = values["outputs"][0]
    assert values["verdict"] == "rounding" and "float64" in values["reason"]
    assert logits["elements"] == 320 and logits["failing"] > 200 and logits["largest_difference"] < 1e-2

    values = json.loads(here.run("diff", "make", "with_one_weight_changed", "--json", status=1).stdout)[
        "values"
    ]
    assert (values["verdict"], values["module"]) == ("real", "layer3.2.conv2")
