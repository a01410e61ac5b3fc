"""Logs the regions that `torch.compile(mode="reduce-overhead")` left out of CUDA graphs, and why."""

import re

from graphstep._compat import compiler
from graphstep._frames import Frame
from graphstep._run import log, stacks

_SKIPPING = re.compile(r"^(skipping cudagraphs due to |disabling cudagraphs due to )+")
_SOURCE_LINE = re.compile(r'File "(.*)", line (\d+), in (\S+)')


def _region() -> tuple[list[Frame], str]:
    """The stack of the call that is being compiled or run, and the region's name."""
    frames = stacks.current_frames()
    if (code := compiler.traced_code()) is None:
        return frames, "A compiled region"
    name = re.fullmatch(r"(?:torch_dynamo_resume_in_)+(.*?)(?:_at_\d+)*_at_(\d+)", code.co_name)
    start = Frame(
        code.co_filename, int(name[2]) if name else code.co_firstlineno, name[1] if name else code.co_name
    )
    where = "after the graph break" if name else "that begins"
    return [*frames, start], f"The region of {start.function} {where} on line {start.line}"


def _log_skip(reason: str, *, for_lack_of_gpu: bool = False, is_partial: bool = False) -> None:
    frames, region = _region()
    reason, _, found_from = _SKIPPING.sub("", reason).partition("Found from")
    reason = " ".join(reason.split()).rstrip(".: ")
    frames += [Frame(file, int(line), function) for file, line, function in _SOURCE_LINE.findall(found_from)]
    log.current().compile_skip(region, reason, is_partial, for_lack_of_gpu, frames)


def watch_inductor() -> None:
    compiler.listen_for_skips(_log_skip, log.best_effort)
