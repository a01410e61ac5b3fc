"""Listing the regions that `torch.compile(mode="reduce-overhead")` left out of CUDA graphs, and why."""

import functools
import re
from types import ModuleType
from typing import Any

import torch

from graphstep._frames import Frame
from graphstep._imports import after_import
from graphstep._run import findings

_SKIPPING = re.compile(r"^(skipping cudagraphs due to |disabling cudagraphs due to )+")
_SOURCE_LINE = re.compile(r'File "(.*)", line (\d+), in (\S+)')
_reported: set[tuple[Frame, str]] = set()


def _region() -> tuple[list[Frame], str]:
    """The stack of the call that is being compiled or run, and the region's name."""
    frames = findings.current_frames()
    code = None
    if context := torch._guards.TracingContext.try_get():
        code = next(iter(context.traced_code), None)
    if code is None:
        return frames, "A compiled region"
    name = re.fullmatch(r"(?:torch_dynamo_resume_in_)+(.*?)(?:_at_\d+)*_at_(\d+)", code.co_name)
    start = Frame(
        code.co_filename, int(name[2]) if name else code.co_firstlineno, name[1] if name else code.co_name
    )
    where = "after the graph break" if name else "that begins"
    return [*frames, start], f"The region of {start.function} {where} on line {start.line}"


def _report_skip(reason: str, only_for_the_cpu: bool = False, in_part: bool = False) -> None:
    frames, region = _region()
    reason, _, found_from = _SKIPPING.sub("", reason).partition("Found from")
    reason = " ".join(reason.split()).rstrip(".: ")
    frames += [Frame(file, int(line), function) for file, line, function in _SOURCE_LINE.findall(found_from)]
    if (key := (findings.place_in(frames), region + reason)) in _reported:
        return
    _reported.add(key)
    findings.report(
        "compile-skip",
        f"{region} is {'partly ' * in_part}left out of CUDA graphs. torch.compile's reason: {reason}.",
        "That only means that nothing in it runs on a GPU. There it may be captured, or have another reason."
        if only_for_the_cpu
        else "Remove the cause, or accept that these kernels are launched one by one.",
        findings.stack_from(frames),
        severity="note" if only_for_the_cpu else "warning",
    )


def _hear_logged_skips(module: ModuleType) -> None:
    original = module.log_cudagraph_skip_and_bump_counter

    @functools.wraps(original)
    def log(message: str, *args: Any, **kwargs: Any) -> Any:
        with findings.leaving_the_program_alone("list a skipped region"):
            _report_skip(message)
        return original(message, *args, **kwargs)

    vars(module)[original.__name__] = log


def _hear_silent_skips(module: ModuleType) -> None:
    """Inductor logs no reason for a region that has nothing on a GPU."""
    original = module.CompiledFxGraph.post_compile

    @functools.wraps(original)
    def post_compile(self: Any, *args: Any, **kwargs: Any) -> Any:
        with findings.leaving_the_program_alone("list a skipped region"):
            if torch._inductor.config.triton.cudagraphs and "cuda" not in self.device_types:
                reason = self.disabled_cudagraphs_reason or ", ".join(
                    self.cudagraph_info.cudagraph_fail_reasons if self.cudagraph_info else ()
                )
                # The backward pass of a skipped region has no reason of its own.
                if reason:
                    _report_skip(
                        reason, re.search("cpu device|multiple devices|no GPU ops", reason) is not None
                    )
        return original(self, *args, **kwargs)

    module.CompiledFxGraph.post_compile = post_compile


def _hear_partitions(module: ModuleType) -> None:
    """Inductor can also leave single ops out, between the graphs of one region."""
    original = module.Scheduler.should_partition

    @functools.wraps(original)
    def should_partition(self: Any, node: Any, *args: Any, **kwargs: Any) -> Any:
        reason = original(self, node, *args, **kwargs)
        with findings.leaving_the_program_alone("list a skipped op"):
            is_news = reason != "cpu ops" or "cuda" in module.V.graph.device_types
            if isinstance(reason, str) and is_news and torch._inductor.config.triton.cudagraphs:
                origin = node.node and (node.node.get_origin_node() or next(iter(node.node.origins), None))
                _report_skip(f"{reason} Found from {origin and origin.meta.get('stack_trace')}", in_part=True)
        return reason

    module.Scheduler.should_partition = should_partition


def watch_inductor() -> None:
    listeners = {
        "cudagraph_utils": _hear_logged_skips,
        "output_code": _hear_silent_skips,
        "scheduler": _hear_partitions,
    }
    for name, listen in listeners.items():
        after_import(f"torch._inductor.{name}", findings.leaving_the_program_alone("watch Inductor")(listen))
