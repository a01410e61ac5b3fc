"""The fused LSTM and GRU cells, and cuDNN's RNNs, whose dropout state is kept as PyTorch keeps it."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from graphstep import _native
from graphstep._virtual_gpu.library import aten, gradients_of, kernel
from graphstep._virtual_gpu.random_numbers import draw_seed, dropout_scale

# cuDNN's `mode`.
_RELU, _TANH, _LSTM, _GRU = range(4)
_dropout_states: dict[torch.device, Tensor] = {}


def _plus(values: Tensor, bias: Tensor | None) -> Tensor:
    return values if bias is None else values + bias


@kernel("_thnn_fused_lstm_cell")
def _lstm_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    cell: Tensor,
    bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    enter, keep, new, leave = (_plus(from_input, bias) + _plus(from_hidden, hidden_bias)).chunk(4, -1)
    enter, keep, new, leave = enter.sigmoid(), keep.sigmoid(), new.tanh(), leave.sigmoid()
    cell = keep * cell + enter * new
    return leave * cell.tanh(), cell, torch.cat([enter, keep, new, leave], -1)


@kernel("_thnn_fused_lstm_cell_backward_impl")
def _lstm_cell_backward(
    of_hidden: Tensor | None,
    of_cell: Tensor | None,
    earlier: Tensor,
    cell: Tensor,
    gates: Tensor,
    has_bias: bool,
) -> tuple[Tensor | None, ...]:
    enter, keep, new, leave = gates.chunk(4, -1)
    of_hidden = torch.zeros_like(cell) if of_hidden is None else of_hidden
    of_cell = _plus(aten.tanh_backward(of_hidden * leave, cell.tanh()), of_cell)
    parts = [
        aten.sigmoid_backward(of_cell * new, enter),
        aten.sigmoid_backward(of_cell * earlier, keep),
        aten.tanh_backward(of_cell * enter, new),
        aten.sigmoid_backward(of_hidden * cell.tanh(), leave),
    ]
    of_gates = torch.cat(parts, -1)
    return of_gates, of_cell * keep, of_gates.sum(0) if has_bias else None


@kernel("_thnn_fused_gru_cell")
def _gru_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    hidden: Tensor,
    bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    own, carried = _plus(from_input, bias).chunk(3, -1), _plus(from_hidden, hidden_bias).chunk(3, -1)
    reset, update = (own[0] + carried[0]).sigmoid(), (own[1] + carried[1]).sigmoid()
    new = (own[2] + reset * carried[2]).tanh()
    return new + update * (hidden - new), torch.cat([reset, update, new, hidden, carried[2]], -1)


@kernel("_thnn_fused_gru_cell_backward")
def _gru_cell_backward(gradient: Tensor, saved: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    reset, update, new, hidden, carried = saved.chunk(5, -1)
    of_new = aten.tanh_backward(gradient * (1 - update), new)
    of_gates = (
        aten.sigmoid_backward(of_new * carried, reset),
        aten.sigmoid_backward(gradient * (hidden - new), update),
    )
    of_input, of_hidden = torch.cat([*of_gates, of_new], -1), torch.cat([*of_gates, of_new * reset], -1)
    of_biases = (of_input.sum(0), of_hidden.sum(0)) if has_bias else (None, None)
    return of_input, of_hidden, gradient * update, *of_biases


class _Network(NamedTuple):
    """In the order of `_cudnn_rnn`'s arguments."""

    mode: int
    hidden_size: int
    projected_size: int
    layers: int
    batch_first: bool
    rate: float
    train: bool
    bidirectional: bool
    batch_sizes: list[int]


def _step(
    mode: int, row: Tensor, hidden: Tensor, cell: Tensor, weights: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    """`weights` are the two matrices, then both biases if there are any, then any projection."""
    from_input, from_hidden = row @ weights[0].T, hidden @ weights[1].T
    if len(weights) >= 4:
        from_input, from_hidden = from_input + weights[2], from_hidden + weights[3]
    if mode == _LSTM:
        hidden, cell, _ = _lstm_cell(from_input, from_hidden, cell)
        return hidden @ weights[-1].T if len(weights) % 2 else hidden, cell
    if mode == _GRU:
        return _gru_cell(from_input, from_hidden, hidden)[0], cell
    return (torch.relu if mode == _RELU else torch.tanh)(from_input + from_hidden), cell


def _sweep(
    mode: int, steps: Sequence[Tensor], hidden: Tensor, cell: Tensor, weights: Sequence[Tensor]
) -> tuple[list[Tensor], Tensor, Tensor]:
    outputs = []
    for rows in steps:
        # In a packed batch, the sequences that have no row in this step keep their state.
        count = len(rows)
        output, new_cell = _step(mode, rows, hidden[:count], cell[:count], weights)
        is_whole = count == len(hidden)
        hidden = output if is_whole else torch.cat([output, hidden[count:]])
        cell = new_cell if is_whole else torch.cat([new_cell, cell[count:]])
        outputs.append(output)
    return outputs, hidden, cell


def _recur(
    network: _Network, seed: Tensor, values: Tensor, hidden: Tensor, cell: Tensor, *weights: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    is_packed, directions = bool(network.batch_sizes), 1 + network.bidirectional
    rows = values if is_packed else values.transpose(0, int(network.batch_first))
    sizes = network.batch_sizes or [rows.shape[1]] * len(rows)
    rows, stride = rows.flatten(0, -2), len(weights) // len(hidden)
    last_hidden, last_cell = [], []
    for layer in range(network.layers):
        if layer and network.rate and network.train:
            rows = rows * dropout_scale(rows, network.rate, seed + layer * rows.numel())
        halves = []
        for place, order in zip(range(layer * directions, (layer + 1) * directions), (1, -1), strict=False):
            own_weights = weights[place * stride : (place + 1) * stride]
            outputs, *last = _sweep(
                network.mode, rows.split(sizes)[::order], hidden[place], cell[place], own_weights
            )
            halves.append(torch.cat(outputs[::order]))
            last_hidden.append(last[0])
            last_cell.append(last[1])
        rows = torch.cat(halves, -1)
    output = (
        rows
        if is_packed
        else rows.view(len(sizes), sizes[0], rows.shape[-1]).transpose(0, int(network.batch_first))
    )
    return output, torch.stack(last_hidden), torch.stack(last_cell)


@kernel("_cudnn_rnn")
def _rnn(
    values: Tensor,
    weights: list[Tensor],
    stride: int,
    flat: Any,
    hidden: Tensor,
    cell: Tensor | None,
    *rest: Any,
) -> tuple[Tensor, ...]:
    network, state = _Network(*rest[:-1]), rest[-1]
    reserve = values.new_zeros(8, dtype=torch.uint8)
    if network.rate and network.train:
        reserve.copy_(state[:8])
        # Neither the schema nor the version counter tells of this write.
        state[:8].view(torch.long).add_(1 << 24)
    results = _recur(
        network, reserve.view(torch.long), values, hidden, hidden if cell is None else cell, *weights
    )
    return *results[:2], values.new_empty(0) if cell is None else results[2], reserve, values.new_empty(0)


@kernel("_cudnn_rnn_backward")
def _rnn_backward(
    values: Tensor,
    weights: list[Tensor],
    stride: int,
    flat: Any,
    hidden: Tensor,
    cell: Tensor | None,
    *rest: Any,
) -> tuple[Any, ...]:
    _, of_output, of_hidden, of_cell, *settings, _, reserve, _ = rest
    forward = functools.partial(_recur, _Network(*settings), reserve.view(torch.long))
    operands = [values, hidden, hidden if cell is None else cell, *weights]
    found = gradients_of(forward, operands, [of_output, of_hidden, None if cell is None else of_cell])
    return found[0], found[1], None if cell is None else found[2], list(found[3:])


@kernel("_cudnn_rnn_flatten_weight")
def _flatten_weight(weights: list[Tensor], *settings: Any) -> Tensor:
    """The weights stay where they are, since nothing here needs them side by side."""
    return weights[0].new_empty(0)


@kernel("_cudnn_init_dropout_state")
def _new_dropout_state(rate: float, train: bool, seed: int, **options: Any) -> Tensor:
    return torch.full((1,), seed, device=options["device"]).view(torch.uint8)


def _dropout_state(device: torch.device) -> Tensor:
    """As cuDNN's, it is made anew after a seeding, which waits for the device."""
    if _native.reset_rnn_state(torch.cuda.default_generators[device.index]) or device not in _dropout_states:
        _dropout_states[device] = _new_dropout_state(0, True, int(draw_seed(device)), device=device)
    return _dropout_states[device]


def _run(mode: int, name: str, is_packed: bool, values: Tensor, *arguments: Any) -> Any:
    """What PyTorch does here would start cuDNN."""
    if not torch.backends.cudnn.enabled or not values.is_floating_point() or not values.numel():
        overload = getattr(getattr(aten, name), "data" if is_packed else "input")
        return overload._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, values, *arguments)
    sizes = arguments[0].tolist() if is_packed else []
    state, weights, _, layers, rate, train, bidirectional, *batch_first = arguments[is_packed:]
    hidden, cell = state if mode == _LSTM else (state, None)
    size = (hidden if cell is None else cell).shape[-1]
    projected = hidden.shape[-1] if hidden.shape[-1] != size else 0
    if torch.is_autocast_enabled("cuda") and values.dtype != torch.float64:
        # cuDNN's autocast, which always takes float16, would start it too.
        values, hidden, cell = values.half(), hidden.half(), None if cell is None else cell.half()
        weights = [weight.half() for weight in weights]
    network = _Network(mode, size, projected, layers, any(batch_first), rate, train, bidirectional, sizes)
    dropout = _dropout_state(values.device) if rate and train else None
    with torch._C._DisableAutocast():
        results = aten._cudnn_rnn(
            values, weights, len(weights) // len(hidden), None, hidden, cell, *network, dropout
        )
    return results[: 3 if mode == _LSTM else 2]


for (_mode, _name), _overload in itertools.product(
    enumerate(("rnn_relu", "rnn_tanh", "lstm", "gru")), ("input", "data")
):
    # Under inference mode, only the second key is met.
    for _key in ("AutogradCUDA", "CUDA"):
        kernel(f"{_name}.{_overload}", key=_key)(functools.partial(_run, _mode, _name, _overload == "data"))
