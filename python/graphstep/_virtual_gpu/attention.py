"""Flash, memory-efficient and cuDNN attention. Their results and seeds are laid out as CUDA's."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from graphstep import _native
from graphstep._virtual_gpu.library import (
    aten,
    gradients_of,
    is_capturing,
    kernel,
    widened,
)
from graphstep._virtual_gpu.random_numbers import draw_seed, dropout_scale

# The memory-efficient kernels' `custom_mask_type`.
_TOP_LEFT, _BOTTOM_RIGHT = 1, 2


class _Options(NamedTuple):
    rate: float
    causal: int
    scale: float | None
    # How many keys before and after its own a query sees; None or a negative number for all.
    window: tuple[int | None, int | None] = (None, None)
    # Where each sequence begins among the queries and the keys, if they are packed.
    starts: tuple[Tensor, Tensor] | None = None
    # How many of each packed sequence's keys are in use, as in a cache.
    used_keys: Tensor | None = None


def _sequence_of(starts: Tensor, length: int) -> tuple[Tensor, Tensor, Tensor]:
    """For each packed row: its sequence, its position in that, and that one's length."""
    rows = torch.arange(length, device=starts.device)
    sequence = torch.bucketize(rows, starts[1:-1].long(), right=True)
    return sequence, rows - starts[sequence], starts.diff()[sequence]


def _hidden_keys(queries: int, keys: int, options: _Options, device: torch.device) -> Tensor | None:
    before, after = (None if size is None or size < 0 else size for size in options.window)
    after = 0 if options.causal else after
    hidden: Any = None
    if options.starts:
        query_sequence, row, query_length = (
            part[:, None] for part in _sequence_of(options.starts[0], queries)
        )
        key_sequence, column, key_length = _sequence_of(options.starts[1], keys)
        key_length = key_length if options.used_keys is None else options.used_keys[key_sequence]
        hidden, shift = (query_sequence != key_sequence) | (column >= key_length), key_length - query_length
    elif before is not None or after is not None:
        row, column = torch.arange(queries, device=device)[:, None], torch.arange(keys, device=device)
        hidden, shift = False, torch.full((), keys - queries, device=device)
    if before is not None or after is not None:
        ahead = column - row - (0 if options.causal == _TOP_LEFT else shift)
        hidden = hidden if after is None else (ahead > after) | hidden
        hidden = hidden if before is None else (ahead < -before) | hidden
    return hidden  # type: ignore[no-any-return]


def _attend_in_steps(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, options: _Options, seed: Tensor | int
) -> tuple[Tensor, Tensor]:
    groups = query.shape[1] // key.shape[1]
    key, value = (widened(tensor).repeat_interleave(groups, 1) for tensor in (key, value))
    scores = widened(query) @ key.mT * (query.shape[-1] ** -0.5 if options.scale is None else options.scale)
    scores = scores if bias is None else scores + bias
    hidden: Any = _hidden_keys(query.shape[-2], key.shape[-2], options, query.device)
    scores = scores if hidden is None else scores.masked_fill(hidden, -torch.inf)
    if options.starts and options.used_keys is not None:
        # The rest of a cache may hold NaNs, which a weight of 0 would let through.
        value = value.masked_fill(hidden.all(0)[:, None], 0)
    weights = aten._safe_softmax(scores, -1)
    weights = weights * dropout_scale(weights, options.rate, seed) if options.rate else weights
    return (weights @ value).to(query.dtype), scores.logsumexp(-1)


def _fits_cpu_kernel(query: Tensor, key: Tensor, value: Tensor, options: _Options) -> bool:
    same_diagonal = options.causal != _BOTTOM_RIGHT or query.shape[-2] == key.shape[-2]
    is_plain = not options.rate and not options.starts and options.window in ((None, None), (-1, -1))
    same_heads = query.shape[:2] == key.shape[:2] == value.shape[:2] and query.shape[-1] == value.shape[-1]
    return is_plain and same_diagonal and same_heads and query.numel() > 0 and key.numel() > 0


def _attend(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, options: _Options, seed: Tensor | int
) -> tuple[Tensor, Tensor]:
    """All are laid out as batch, head, row, feature. Returns the output and each row's log-sum-exp."""
    if _fits_cpu_kernel(query, key, value, options):
        output, sums = aten._scaled_dot_product_flash_attention_for_cpu.default(
            query, key, value, 0.0, bool(options.causal), attn_mask=bias, scale=options.scale
        )
    else:
        output, sums = _attend_in_steps(query, key, value, bias, options, seed)
    return output, sums


def _gradients(
    gradient: Tensor,
    operands: list[Tensor],
    bias: Tensor | None,
    results: tuple[Tensor, Tensor],
    options: _Options,
    seed: Tensor | int,
) -> tuple[Tensor, ...]:
    """`operands` are the query, the key, the value, and the bias if its gradient is wanted."""
    query, key, value = operands[:3]
    if len(operands) == 3 and _fits_cpu_kernel(query, key, value, options):
        return aten._scaled_dot_product_flash_attention_for_cpu_backward(  # type: ignore[no-any-return]
            gradient,
            query,
            key,
            value,
            *results,
            0.0,
            bool(options.causal),
            attn_mask=bias,
            scale=options.scale,
        )

    def forward(query: Tensor, key: Tensor, value: Tensor, learnt: Tensor | None = bias) -> tuple[Tensor]:
        return _attend_in_steps(query, key, value, learnt, options, seed)[:1]

    return gradients_of(forward, operands, [gradient])


def _heads_first(tensor: Tensor) -> Tensor:
    """From batch, row, head, feature; packed sequences have no batch."""
    return (tensor[None] if tensor.dim() == 3 else tensor).transpose(1, 2)


def _rows_first(tensor: Tensor, like: Tensor) -> Tensor:
    tensor = tensor.transpose(1, 2).contiguous()
    return tensor[0] if like.dim() == 3 else tensor


def _starts(of_queries: Tensor | None, of_keys: Tensor | None) -> tuple[Tensor, Tensor] | None:
    return None if of_queries is None or of_keys is None or not of_queries.numel() else (of_queries, of_keys)


def _flash_options(
    of_queries: Tensor | None, of_keys: Tensor | None, rate: float, is_causal: bool, options: dict[str, Any]
) -> _Options:
    if options.get("alibi_slopes") is not None:
        raise RuntimeError(_native.note_virtual_gpu_limit("run flash attention with alibi_slopes"))
    window = options.get("window_size_left"), options.get("window_size_right")
    return _Options(
        rate,
        _BOTTOM_RIGHT * is_causal,
        options.get("scale"),
        window,
        _starts(of_queries, of_keys),
        options.get("seqused_k"),
    )


@kernel("_flash_attention_forward")
def _flash_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    most_queries: int,
    most_keys: int,
    rate: float,
    is_causal: bool,
    return_debug_mask: bool,
    **options: Any,
) -> tuple[Tensor, ...]:
    if (pages := options.get("block_table")) is not None:
        # Entries past a sequence's end may hold anything.
        key, value = (cache[pages.clamp(0, len(cache) - 1)].flatten(1, 2) for cache in (key, value))
        key_starts = torch.arange(len(key) + 1, device=key.device) * key.shape[1]
        key, value = key.flatten(0, 1), value.flatten(0, 1)
    state = query.new_empty(2, dtype=torch.long)
    seed = state.copy_(draw_seed(query.device))[0] if rate else 0
    settings = _flash_options(query_starts, key_starts, rate, is_causal, options)
    output, sums = _attend(_heads_first(query), _heads_first(key), _heads_first(value), None, settings, seed)
    sums = sums[0] if query.dim() == 3 else sums
    unused = query.new_empty((), dtype=torch.uint64)
    return _rows_first(output, query), sums.contiguous(), state.view(torch.uint64), unused, query.new_empty(0)


@kernel("_flash_attention_forward_no_dropout_inplace")
def _flash_forward_into(output: Tensor, *arguments: Any, **options: Any) -> Tensor:
    result, sums, *_ = _flash_forward(*arguments, **options)
    output.copy_(result)
    return sums


@kernel("_flash_attention_backward")
def _flash_backward(
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    output: Tensor,
    sums: Tensor,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    most_queries: int,
    most_keys: int,
    rate: float,
    is_causal: bool,
    state: Tensor,
    unused: Tensor,
    **options: Any,
) -> tuple[Tensor, ...]:
    settings = _flash_options(query_starts, key_starts, rate, is_causal, options)
    results = _heads_first(output), sums[None] if query.dim() == 3 else sums
    operands = [_heads_first(tensor) for tensor in (query, key, value)]
    seed = state.view(torch.long)[0] if rate else 0
    return tuple(
        _rows_first(found, query)
        for found in _gradients(_heads_first(gradient), operands, None, results, settings, seed)
    )


@kernel("_scaled_dot_product_flash_attention")
def _flash(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    rate: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    rows = query.shape[2], key.shape[2]
    query, key, value = (tensor.transpose(1, 2) for tensor in (query, key, value))
    output, sums, *rest = _flash_forward(
        query, key, value, None, None, *rows, rate, is_causal, False, scale=scale
    )
    return output.transpose(1, 2), sums, None, None, *rows, *rest


@kernel("_scaled_dot_product_flash_attention_backward")
def _flash_gradients(*arguments: Any, **options: Any) -> tuple[Tensor, ...]:
    rows_first = [tensor.transpose(1, 2) for tensor in arguments[:5]]
    return tuple(found.transpose(1, 2) for found in _flash_backward(*rows_first, *arguments[5:], **options))


def _seed_and_offset(rate: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """As CUDA's, these are on the host unless a capture is under way."""
    if is_capturing():
        return draw_seed(device) if rate else torch.empty((), dtype=torch.long, device=device), torch.zeros(
            (), dtype=torch.long, device=device
        )
    seed, offset = (torch.zeros((), dtype=torch.long, device="cpu") for _ in range(2))
    return seed.copy_(draw_seed(device), non_blocking=True) if rate else seed, offset


def _padded(sums: Tensor) -> Tensor:
    return aten.constant_pad_nd(sums, (0, -sums.shape[-1] % 32))  # type: ignore[no-any-return]


@kernel("_scaled_dot_product_efficient_attention")
def _efficient(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    keeps_sums: bool,
    rate: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    seed, offset = _seed_and_offset(rate, query.device)
    output, sums = _attend(query, key, value, bias, _Options(rate, is_causal, scale), seed)
    sums = _padded(sums) if keeps_sums else sums.new_empty(*sums.shape[:2], 0)
    return _rows_first(output, query).transpose(1, 2), sums, seed, offset


@kernel("_scaled_dot_product_efficient_attention_backward")
def _efficient_gradients(
    gradient: Tensor | None,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    output: Tensor,
    sums: Tensor,
    seed: Tensor,
    offset: Tensor,
    rate: float,
    wanted: list[bool],
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Tensor | None, ...]:
    if gradient is None:
        return (None,) * 4
    operands = [query, key, value, *([bias] if bias is not None and wanted[3] else [])]
    results = output, sums[..., : query.shape[2]]
    return (*_gradients(gradient, operands, bias, results, _Options(rate, is_causal, scale), seed), None)[:4]


@kernel("_efficient_attention_forward")
def _efficient_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    most_queries: int | None,
    most_keys: int | None,
    rate: float,
    causal: int,
    keeps_sums: bool = False,
    **options: Any,
) -> tuple[Any, ...]:
    seed, offset = _seed_and_offset(rate, query.device)
    settings = _efficient_options(query_starts, key_starts, rate, causal, options)
    output, sums = _attend(_heads_first(query), _heads_first(key), _heads_first(value), bias, settings, seed)
    rows = most_queries or query.shape[1], most_keys or key.shape[1]
    return _rows_first(output, query), _padded(sums), seed, offset, *rows


def _efficient_options(
    of_queries: Tensor | None, of_keys: Tensor | None, rate: float, causal: int, options: dict[str, Any]
) -> _Options:
    window = (options.get("window_size") or 0) - 1, -1
    return _Options(
        rate, causal, options.get("scale"), window, _starts(of_queries, of_keys), options.get("seqlen_k")
    )


@kernel("_efficient_attention_backward")
def _efficient_backward(*arguments: Any, **options: Any) -> tuple[Tensor | None, ...]:
    gradient, query, key, value, bias, output, query_starts, key_starts, _, _, sums = arguments[:11]
    rate, seed, _, causal, wants_bias = arguments[11:]
    operands = [*map(_heads_first, (query, key, value)), *([bias] if wants_bias else [])]
    results = _heads_first(output), sums[..., : query.shape[1]]
    settings = _efficient_options(query_starts, key_starts, rate, causal, options)
    found = _gradients(_heads_first(gradient), operands, bias, results, settings, seed)
    return *(_rows_first(each, query) for each in found[:3]), found[3] if wants_bias else None


@kernel("_scaled_dot_product_cudnn_attention")
def _cudnn(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, *settings: Any, **options: Any
) -> Any:
    return _cudnn_forward(query, key, value, bias, None, None, 0, 0, *settings, **options)


@kernel("_cudnn_attention_forward")
def _cudnn_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    most_queries: int,
    most_keys: int,
    keeps_sums: bool,
    rate: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    """Packed sequences are laid out as row, head, feature. Others have their heads first already."""
    offset = query.new_zeros((), dtype=torch.long)
    seed = draw_seed(query.device) if rate else offset.clone()
    options = _Options(rate, is_causal, scale, starts=_starts(query_starts, key_starts))
    if options.starts is None:
        output, sums = _attend(query, key, value, bias, options, seed)
        rows = query.shape[2], key.shape[2]
        return output, sums[..., None].contiguous(), None, None, *rows, seed, offset, None
    output, sums = _attend(_heads_first(query), _heads_first(key), _heads_first(value), bias, options, seed)
    return _rows_first(output, query), sums[0], *options.starts, most_queries, most_keys, seed, offset, None


@kernel("_scaled_dot_product_cudnn_attention_backward", "_cudnn_attention_backward")
def _cudnn_backward(*arguments: Any, scale: float | None = None) -> tuple[Tensor, ...]:
    gradient, query, key, value, output, sums, seed, _, bias = arguments[:9]
    query_starts, key_starts, _, _, rate, is_causal = arguments[9:]
    options = _Options(rate, is_causal, scale, starts=_starts(query_starts, key_starts))
    if options.starts is None:
        results = output, sums.reshape(output.shape[:-1])
        return _gradients(gradient, [query, key, value], bias, results, options, seed)
    operands = [_heads_first(tensor) for tensor in (query, key, value)]
    found = _gradients(_heads_first(gradient), operands, bias, (output, sums), options, seed)
    return tuple(_rows_first(each, query) for each in found)
