"""The fake GPU's memory-efficient attention and cuDNN RNNs, which have no CPU kernels to borrow.

The arithmetic is ordinary ops. What matters is that they treat seeds and dropout state as CUDA's do.
"""

import contextlib
import ctypes
import functools

import _fake_gpu
import torch

aten = torch.ops.aten
library = torch.library.Library("aten", "IMPL")
LSTM, GRU = 2, 3
rnn_dropout_state = None


def kernel(name, key="CUDA"):
    return lambda function: library.impl(name, function, key) or function


def dropout_scale(like, rate, seed):
    """A mask that depends on nothing but the seed, so that the backward pass can make it again."""
    places = torch.arange(like.numel(), device="cuda").view(like.shape)
    mixed = (places + seed) * 6364136223846793005
    mixed = (mixed ^ (mixed >> 29)) * 1442695040888963407
    return ((mixed >> 40) & 0xFFFF).ge(rate * 0x10000).to(like.dtype) / (1 - rate)


def gradients_of(function, operands, seeds):
    """Autograd, from inside a kernel."""
    keys = torch._C.DispatchKey
    with contextlib.ExitStack() as stack:
        for key in (keys.AutogradFunctionality, keys.ADInplaceOrView):
            stack.enter_context(torch._C._SetExcludeDispatchKeyGuard(key, False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        leaves = [operand.detach().requires_grad_() for operand in operands]
        pairs = [pair for pair in zip(function(*leaves), seeds, strict=True) if pair[1] is not None]
        outputs, given = zip(*pairs, strict=True)
        return torch.autograd.grad(outputs, leaves, given, materialize_grads=True)


def attend(query, key, value, bias, rate, is_causal, scale, seed):
    scores = query @ key.mT * (scale or query.shape[-1] ** -0.5)
    scores = scores if bias is None else scores + bias
    if is_causal:
        scores = scores + torch.full_like(scores, -torch.inf).triu(1)
    weights = scores.softmax(-1)
    return (weights * dropout_scale(weights, rate, seed) if rate else weights) @ value


@kernel("scaled_dot_product_attention", "AutogradCUDA")
def choose_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, **options):
    if query.dim() != 4 or options.get("enable_gqa"):
        return aten._scaled_dot_product_attention_math(
            query, key, value, attn_mask, dropout_p, is_causal, **options
        )[0]
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, 0.0, -torch.inf).to(query.dtype)
    return aten._scaled_dot_product_efficient_attention(
        query, key, value, attn_mask, True, dropout_p, is_causal, scale=options.get("scale")
    )[0]


@kernel("_scaled_dot_product_efficient_attention")
def attention(query, key, value, bias, compute_log_sumexp, dropout_p=0.0, is_causal=False, *, scale=None):
    seed, offset = (torch.empty((), dtype=torch.long, device="cuda") for _ in range(2))
    if dropout_p:
        seed.random_(1 << 40), offset.zero_()
    if not torch.cuda.current_stream().is_capturing():
        seed, offset = seed.cpu(), offset.cpu()
    output = attend(query, key, value, bias, dropout_p, is_causal, scale, seed)
    return output, query.new_empty(query.shape[:-1]), seed, offset


@kernel("_scaled_dot_product_efficient_attention_backward")
def attention_backward(
    grad, query, key, value, bias, out, logsumexp, seed, offset, rate, wanted, is_causal=False, *, scale=None
):
    if rate and not torch.cuda.current_stream().is_capturing():
        # As CUDA's does, this crashes on a device address.
        seed = ctypes.c_int64.from_address(seed.data_ptr()).value
    elif rate and not seed.is_cuda:
        raise RuntimeError("a captured kernel would read its seed from host memory")

    def forward(query, key, value, learnt_bias=bias):
        return [attend(query, key, value, learnt_bias, rate, is_causal, scale, seed)]

    gradients = gradients_of(forward, [query, key, value, bias][: 3 + wanted[3]], [grad])
    return gradients if wanted[3] else (*gradients, None)


def recur(mode, batch_first, rate, seed, x, h, c, *weights):
    """Layers of one direction, with biases."""
    steps, last_h, last_c = x.unbind(int(batch_first)), [], []
    for layer in range(len(h)):
        if layer and rate:
            steps = torch.stack(steps)
            steps = (steps * dropout_scale(steps, rate, seed + layer * steps.numel())).unbind()
        w_input, w_hidden, b_input, b_hidden = weights[4 * layer : 4 * layer + 4]
        hidden, cell, outputs = h[layer], c[layer], []
        for step in steps:
            from_input, from_hidden = step @ w_input.T + b_input, hidden @ w_hidden.T + b_hidden
            if mode == LSTM:
                enter, keep, new, leave = (from_input + from_hidden).chunk(4, 1)
                cell = keep.sigmoid() * cell + enter.sigmoid() * new.tanh()
                hidden = leave.sigmoid() * cell.tanh()
            else:
                reset, update, _ = (from_input + from_hidden).sigmoid().chunk(3, 1)
                new = (from_input.chunk(3, 1)[2] + reset * from_hidden.chunk(3, 1)[2]).tanh()
                hidden = new + update * (hidden - new)
            outputs.append(hidden)
        steps = outputs
        last_h.append(hidden), last_c.append(cell)
    return torch.stack(steps, int(batch_first)), torch.stack(last_h), torch.stack(last_c)


def run_rnn(mode, x, state, weights, has_biases, layers, rate, train, bidirectional, batch_first):
    global rnn_dropout_state
    if bidirectional or not has_biases:
        raise NotImplementedError("the fake GPU's RNNs have one direction, and biases")
    if train and rate and (_fake_gpu.reset_rnn_state() or rnn_dropout_state is None):
        seed = torch.empty((), dtype=torch.long, device="cuda").random_(1 << 40).item()
        rnn_dropout_state = torch.full((1,), seed, device="cuda")
    h, c = state if mode == LSTM else (state, None)
    shape = (mode, h.shape[-1], 0, layers, batch_first)
    results = aten._cudnn_rnn(x, weights, 4, None, h, c, *shape, rate, train, False, [], rnn_dropout_state)
    return results[: 3 if mode == LSTM else 2]


kernel("lstm.input", "AutogradCUDA")(functools.partial(run_rnn, LSTM))
kernel("gru.input", "AutogradCUDA")(functools.partial(run_rnn, GRU))


@kernel("_cudnn_rnn")
def rnn(x, weights, stride, flat, h, c, mode, size, projection, layers, batch_first, rate, train, *rest):
    rate, dropout_state = rate * train, rest[2]
    reserve = dropout_state.clone() if rate else torch.zeros(1, dtype=torch.long, device="cuda")
    if rate:
        # Neither the schema nor the version counter tells of this write.
        dropout_state.data.add_(1 << 24)
    results = recur(mode, batch_first, rate, reserve, x, h, h if c is None else c, *weights)
    return *results, reserve, x.new_empty(0)


@kernel("_cudnn_rnn_backward")
def rnn_backward(x, weights, stride, flat, h, c, output, grad, grad_h, grad_c, mode, *rest):
    batch_first, rate, reserve = rest[3], rest[4] * rest[5], rest[9]
    forward = functools.partial(recur, mode, batch_first, rate, reserve)
    found = gradients_of(forward, [x, h, h if c is None else c, *weights], [grad, grad_h, grad_c])
    return found[0], found[1], None if c is None else found[2], list(found[3:])
