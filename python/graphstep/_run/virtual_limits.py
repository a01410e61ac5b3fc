"""Logs what the program asks for and the virtual GPU cannot do."""

import torch

from graphstep import _compat, _native, _virtual_gpu
from graphstep._errors import Raised, text_of
from graphstep._frames import Frame
from graphstep._run import log, messages


def _log(message: str, frames: list[Frame] | None = None, fix: str = "Check this on a real GPU.") -> None:
    log.current().unsupported(message, fix, frames)


def watch() -> None:
    _compat.when_cuda_starts(lambda: messages.tell("emulating"))


def log_limits(error: BaseException | None) -> None:
    """As the program ends, with `error` or without. It may have caught the error of a limit, and gone on."""
    text = text_of(error) if isinstance(error, Exception) and _virtual_gpu.is_active() else ""
    if error and (message := _native.virtual_gpu_limit_behind(text)):
        if not log.is_reported(error):
            _log(message, Raised.of(error).stack)
        log.mark_reported(error)
    elif error and "invalid device ordinal" in text and not log.is_reported(error):
        _log(
            f"The program asks for more devices than the virtual GPU's {torch.cuda.device_count()}.",
            Raised.of(error).stack,
            "List as many as it needs, as in CUDA_VISIBLE_DEVICES=0,1.",
        )
        log.mark_reported(error)
    for message in _native.virtual_gpu_limits(0):
        if message not in text:
            _log(message, [])
