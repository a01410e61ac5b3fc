"""How far each gradient of a real model moves between eager steps that start from the same state."""

import torch
from graphstep._default_device import cuda_by_default
from graphstep._target import as_target, find_function

from gpu_host import ROOT, Row
from gpu_host.measure.capturing import tensors_in

STEPS = 10
MODELS = {
    "unet": "training.py:unet",
    "lstm": "training.py:lstm",
    "transformer": "training.py:transformer",
    "resnet50": "zoo.py:resnet50_train",
    "bert": "zoo.py:bert",
}


def tasks() -> list[str]:
    return [f"{model}/{precision}" for precision in ("float32", "tf32", "bfloat16") for model in MODELS]


def measure(task: str) -> Row:
    name, precision = task.split("/")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    target = f"{ROOT}/tests/models/{MODELS[name]}"
    build = find_function(target)
    with cuda_by_default():
        built = as_target(build(), target)
    model = built.callable
    assert isinstance(model, torch.nn.Module)
    steps = []
    for _ in range(STEPS):
        torch.manual_seed(0)
        model.train().zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=precision == "bfloat16"):
            outputs = tensors_in(model(*built.args, **built.kwargs))
        torch.autograd.backward(
            [output.float().square().mean() for output in outputs if output.requires_grad]
        )
        weights = model.named_parameters()
        steps.append({key: weight.grad.cpu().double() for key, weight in weights if weight.grad is not None})
    return {
        "gradients": {
            key: {
                "scale": float(first.abs().max()),
                "differences": [float((step[key] - first).abs().max()) for step in steps[1:]],
            }
            for key, first in steps[0].items()
        }
    }
