"""Reports what the program asks for and the virtual GPU cannot do, as `not-checked`."""

import functools
from typing import Any

import torch

from graphstep import _native, _virtual_gpu
from graphstep._errors import Raised, text_of
from graphstep._frames import Frame
from graphstep._run import events, findings

_FIX = "Check this on a real GPU."
_reported: set[tuple[Frame, str]] = set()


def _report_once(message: str, frames: list[Frame], fix: str = _FIX) -> None:
    if (key := (findings.place_in(frames), message)) not in _reported:
        _reported.add(key)
        findings.report("not-checked", message, fix, findings.stack_from(frames), severity="warning")


def report_torch_compile_graph() -> None:
    if _virtual_gpu.is_active():
        _report_once(
            "The CUDA graphs that torch.compile captures were not checked.", findings.current_frames(), ""
        )


def _uses_cuda(module: torch.fx.GraphModule) -> bool:
    values = torch.utils._pytree.tree_leaves([node.meta.get("example_value") for node in module.graph.nodes])
    return any(isinstance(value, torch.Tensor) and value.is_cuda for value in values)


def _leave_inductor_out() -> None:
    """Dynamo still runs, so graph breaks and `fullgraph=True` behave as they would."""
    wrapper: Any = torch._TorchCompileInductorWrapper
    original = wrapper.__call__

    @functools.wraps(original)
    def compile_graph(self: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        if not _uses_cuda(module):
            return original(self, module, *args, **kwargs)
        _report_once(_virtual_gpu.RAN_EAGERLY, findings.current_frames())
        return module.forward

    wrapper.__call__ = compile_graph


def watch() -> None:
    torch.cuda._lazy_call(lambda: events.tell("emulating"))
    _leave_inductor_out()


def report(error: BaseException | None) -> None:
    """As the program ends, with `error` or without. It may have caught the error of a limit, and gone on."""
    text = text_of(error) if isinstance(error, Exception) and _virtual_gpu.is_active() else ""
    if error and (message := _native.virtual_gpu_limit_behind(text)):
        if not findings.is_reported(error):
            _report_once(message, Raised.of(error).stack)
        findings.mark_reported(error)
    elif error and "invalid device ordinal" in text and not findings.is_reported(error):
        _report_once(
            f"The program asks for more devices than the virtual GPU's {torch.cuda.device_count()}.",
            Raised.of(error).stack,
            "List as many as it needs, as in CUDA_VISIBLE_DEVICES=0,1.",
        )
        findings.mark_reported(error)
    for message in _native.virtual_gpu_limits(0):
        if message not in text:
            _report_once(message, [])
