"""For each entry of library_fixes.json, a use of the real library, without and with that fix.

`test_library_fixes.py` runs this file under `pytest --graphstep`.
"""

import contextlib

import timm.data
import timm.utils
import torch
import torchvision
import transformers
from torch import distributions, nn, optim

CASES = {}
SMALL = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


def case(function):
    CASES[function.__name__.replace("_", "-")] = function
    return function


def capture(step, between=lambda: None):
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(2):
            step()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        result = step()
    for _ in range(3):
        graph.replay()
        between()
    return result


def values(*sizes):
    return torch.rand(*sizes, device="cuda")


def train(kind, *, scales=False, schedules=False, steps_outside=False, tensor_lr=False, **options):
    model, x = nn.Linear(4, 4, bias=False).cuda(), values(2, 4)
    optimizer = kind(model.parameters(), lr=torch.tensor(0.1).cuda() if tensor_lr else 0.1, **options)
    scaler = torch.amp.GradScaler(init_scale=4.0, enabled=scales)
    scheduler = optim.lr_scheduler.StepLR(optimizer, 1, 0.5 if schedules else 1)

    def update():
        scaler.step(optimizer)
        scaler.update()

    def step():
        optimizer.zero_grad()
        scaler.scale(model(x).sum()).backward()
        steps_outside or update()

    capture(step, lambda: (steps_outside and update(), scheduler.step()))


@case
def scaler_fused_adam(fixed):
    train(optim.AdamW, scales=True, capturable=True, fused=fixed)


@case
def scaler_fused(fixed):
    train(optim.SGD, scales=True, fused=fixed)


@case
def scaler_other(fixed):
    train(optim.RMSprop, scales=True, capturable=True, steps_outside=fixed)


@case
def scaler_get_scale(fixed):
    scaler, x = torch.amp.GradScaler(), values(2)
    capture(lambda: (scaler.scale(x), fixed or scaler.get_scale()), scaler.get_scale)


@case
def uncapturable_optimizer(fixed):
    train(optim.Adafactor, steps_outside=fixed)


@case
def sgd_lr(fixed):
    train(optim.SGD, schedules=True, tensor_lr=fixed, fused=fixed)


@case
def sgd_tensor_lr(fixed):
    train(optim.SGD, tensor_lr=True, fused=fixed)


@case
def capturable_lr(fixed):
    train(optim.RMSprop, schedules=True, capturable=True, tensor_lr=fixed)


@case
def constant_lr(fixed):
    train(optim.Adagrad, schedules=True, steps_outside=fixed)


@case
def clip_check(fixed):
    weight = values(2).requires_grad_()
    weight.grad = values(2)
    capture(lambda: nn.utils.clip_grad_norm_(weight, 1.0, error_if_nonfinite=not fixed))


@case
def batch_norm_average(fixed):
    norm, x = nn.BatchNorm1d(4, momentum=0.1 if fixed else None).cuda(), values(2, 4)
    capture(lambda: norm(x))


@case
def normal_sample(fixed):
    normal = distributions.Normal(values(2), values(2))
    capture(lambda: normal.rsample().detach() if fixed else normal.sample())


@case
def covariance(fixed):
    x, matrix = values(2), torch.eye(2).cuda()

    def step():
        given = {"scale_tril": torch.linalg.cholesky_ex(matrix).L} if fixed else {"covariance_matrix": matrix}
        return distributions.MultivariateNormal(x, **given, validate_args=False).log_prob(x)

    capture(step)


@case
def validate_args(fixed):
    x = values(2)
    capture(lambda: distributions.Normal(x, x.exp(), validate_args=not fixed).log_prob(x))


@case
def distribution_number(fixed):
    x = values(2)
    capture(
        lambda: distributions.Normal(x, torch.ones_like(x) if fixed else 1.0, validate_args=False).rsample()
    )


def llama(**options):
    config = transformers.LlamaConfig(**SMALL, intermediate_size=16, **options)
    return transformers.LlamaForCausalLM(config).cuda().eval(), torch.ones(1, 1, dtype=torch.long).cuda()


@case
def dynamic_cache(fixed):
    model, token = llama()
    cache = transformers.StaticCache(model.config, 16) if fixed else transformers.DynamicCache()
    capture(torch.no_grad()(lambda: model(token, past_key_values=cache).logits))


@case
def generate(fixed):
    model, token = llama()
    dynamic_cache(True) if fixed else capture(lambda: model.generate(token, max_new_tokens=2))


@case
def dynamic_rope(fixed):
    rope = {"rope_type": "linear" if fixed else "dynamic", "factor": 2.0, "rope_theta": 1e4}
    model, token = llama(rope_parameters=rope)
    capture(lambda: model(token, use_cache=False).logits)


@case
def layerdrop(fixed):
    config = transformers.OPTConfig(
        **SMALL, ffn_dim=16, word_embed_proj_dim=16, layerdrop=0.0 if fixed else 0.3
    )
    model, tokens = transformers.OPTModel(config).cuda(), torch.ones(1, 4, dtype=torch.long).cuda()
    capture(lambda: model(tokens, use_cache=False)[0])


@case
def spec_augment(fixed):
    convolutions = {"conv_dim": (8,), "conv_stride": (2,), "conv_kernel": (2,)}
    config = transformers.Wav2Vec2Config(**SMALL, **convolutions, layerdrop=0.0, apply_spec_augment=not fixed)
    model, sound = transformers.Wav2Vec2Model(config).cuda(), values(1, 64)
    capture(lambda: model(sound)[0])


@case
def experts(fixed):
    kind = "batched_mm" if fixed else "eager"
    config = transformers.MixtralConfig(
        **SMALL, intermediate_size=16, num_key_value_heads=2, experts_implementation=kind
    )
    model, tokens = transformers.MixtralModel(config).cuda().eval(), torch.ones(1, 4, dtype=torch.long).cuda()
    capture(lambda: model(tokens, use_cache=False)[0])


@case
def mixup(fixed):
    mix, images, labels = timm.data.Mixup(num_classes=4), values(2, 3, 8, 8), torch.zeros(2).long().cuda()
    capture(lambda: (images if fixed else mix(images, labels)[0]).sum(), lambda: mix(images, labels))


@case
def model_ema(fixed):
    model = nn.Linear(4, 4).cuda()
    average, state = timm.utils.ModelEmaV3(model, use_warmup=True), {"step": 5}

    def step():
        state["step"] += 1
        average.update(model, None if fixed else state["step"])

    capture(step)


@case
@torch.no_grad()
def detector(fixed):
    make = torchvision.models.detection.ssdlite320_mobilenet_v3_large
    model, image = make(weights_backbone=None, num_classes=2).cuda().eval(), values(1, 3, 64, 64)
    capture(lambda: model.backbone(image) if fixed else model(image))


@case
def autocast_cache(fixed):
    """Its rule gives this fix itself."""
    model, x, graph = nn.Linear(4, 4).cuda(), values(2, 4), torch.cuda.CUDAGraph()
    with torch.autocast("cuda", cache_enabled=not fixed):
        model(x)
        with torch.cuda.graph(graph):
            result = model(x)
    graph.replay()
    return result


def test_case(name, fixed):
    # A capture that fails leaves its own stream as the current one.
    with torch.cuda.stream(torch.cuda.current_stream()), contextlib.suppress(*() if fixed else (Exception,)):
        CASES[name](fixed)


def pytest_generate_tests(metafunc):
    metafunc.parametrize(("name", "fixed"), [(name, fixed) for name in CASES for fixed in (False, True)])
