"""Whether one call waits for the device, can be captured, replays rightly and repeats itself."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from gpu_host import Row
from gpu_host.measure.capturing import capture, distance, error_code, first_cause, first_line, tensors_in

EAGER_RUNS = 5
# Scaling keeps most operands inside their op's domain: positive, sorted, or positive definite.
NEW_VALUES_SCALE = 0.75


def _syncs(call: Callable[[], Any]) -> tuple[bool, Any]:
    """Whether PyTorch's sync debug mode objects to the call, and its result if it does not."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        return False, call()
    except RuntimeError as error:
        if "synchronizing CUDA operation" not in str(error):
            raise
        return True, None
    finally:
        torch.cuda.set_sync_debug_mode("default")


def _described(value: Any) -> Any:
    """As tests/op_table/query.cpp reads an argument."""
    if isinstance(value, torch.Tensor):
        tensor: Row = {
            "dtype": _described(value.dtype),
            "sizes": [] if value.is_nested else list(value.shape),
        }
        facts = {"on_host": value.is_cpu, "opaque": value.layout != torch.strided or value.is_nested}
        facts["pinned"] = value.is_cpu and not facts["opaque"] and value.is_pinned()
        facts["uncoalesced"] = value.is_sparse and not value.is_coalesced()
        return tensor | {fact: True for fact, holds in facts.items() if holds}
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    if value is None or isinstance(value, int) or (isinstance(value, float) and value - value == 0):
        return value
    return str(value).removeprefix("torch.")


class _CallLog(TorchDispatchMode):
    """Lists the distinct ATen calls. Under a mode, a few of PyTorch's functions choose other ops."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Row] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        parameters = func._schema.arguments
        given = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
        arguments = [[item.name, _described(given.get(item.name, item.default_value))] for item in parameters]
        syncs, result = _syncs(lambda: func(*args, **kwargs))
        result = func(*args, **kwargs) if syncs else result
        call = {"op": func.name(), "arguments": arguments, "syncs": syncs}
        call["results"] = [tensor.device.type for tensor in tensors_in(result)]
        if (
            not func.is_view or syncs or func is torch.ops.aten.lift_fresh.default
        ) and call not in self.calls:
            self.calls.append(call)
        return result


def _memory_of(operands: list[torch.Tensor]) -> list[torch.Tensor]:
    """Each block of device memory once and whole, so that overlapping views are no obstacle."""
    blocks = {}
    for tensor in operands:
        if tensor.is_cuda and tensor.layout == torch.strided:
            size = tensor.untyped_storage().nbytes() // tensor.element_size()
            blocks[tensor.untyped_storage().data_ptr()] = tensor.data.as_strided((size,), (1,), 0)
    return list(blocks.values())


def measure_call(call: Callable[[], Any], operands: list[torch.Tensor]) -> Row:
    """The current stream must not be the default one."""
    memory = _memory_of(operands)
    originals = [block.clone() for block in memory]

    def run(action: Callable[[], Any], scale: float = 1) -> list[torch.Tensor]:
        for block, original in zip(memory, originals, strict=True):
            block.copy_(original * scale if block.is_floating_point() else original)
        torch.cuda.manual_seed_all(0)
        return [tensor.detach().cpu().clone() for tensor in tensors_in(action())]

    def farthest(expected: list[torch.Tensor], actual: list[torch.Tensor]) -> float:
        return max(map(distance, expected, actual), default=0.0)

    try:
        first = run(call)
    except Exception as error:
        return {"eager_error": first_line(error)}
    row: Row = {"spread": max(farthest(first, run(call)) for _ in range(EAGER_RUNS - 1))}
    row["syncs"] = _syncs(call)[0]
    with torch.autograd.set_multithreading_enabled(False), _CallLog() as log:
        call()
    row["calls"] = log.calls
    try:
        graph, result = capture(call)
    except Exception as error:
        cause = first_cause(error)
        return row | {"captures": False, "capture_error": first_line(cause), "code": error_code(cause)}

    def replay() -> Any:
        graph.replay()
        return result

    replayed = run(replay, NEW_VALUES_SCALE)
    return row | {"captures": True, "replay_distance": farthest(run(call, NEW_VALUES_SCALE), replayed)}
