"""Hooks into Inductor: its compiled graphs, and what it knows of them only while compiling."""

import contextlib
import json
import re
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, NamedTuple

import torch

from graphstep._compat import hooks
from graphstep._frames import INDUCTORS_LAUNCHER, Frame

_OUTPUT_CODE = "torch._inductor.output_code"
_SOURCE_LINE = re.compile(r'File "(.*)", line (\d+), in (\S+)')
_SKIPPING = re.compile(r"^((skipping|disabling) cudagraphs? due to )+")
# These attributes of a compiled graph hold only built-in types, since Inductor's cache pickles them.
_NOTES, _PARTITIONS = "_graphstep_notes", "_graphstep_partitions"
# Changing it makes Inductor compile anew.
_CACHE_TAG = "graphstep-1"
# With `force_disable_caches`, Inductor forgets these.
_new_modules = weakref.WeakSet[ModuleType]()


class Skip(NamedTuple):
    reason: str
    frames: list[Frame]
    is_partial: bool = False
    for_lack_of_gpu: bool = False


class Buffer(NamedTuple):
    """Where the value of an FX node lies. Without a `layout`, the buffer is that value as it is."""

    name: str
    layout: tuple[list[int], list[int], int] | None


def frames_in(trace: str | None) -> list[Frame]:
    return [Frame(file, int(line), function) for file, line, function in _SOURCE_LINE.findall(trace or "")]


@contextlib.contextmanager
def settings_for_watching() -> Iterator[None]:
    """They change neither the kernels nor their order."""
    from torch._inductor import config

    # The static launcher bypasses Triton's own.
    wanted = {"trace.provenance_tracking_level": 2, "use_static_cuda_launcher": False}
    settings = {}
    for name, value in wanted.items():
        try:
            settings[name] = (value and getattr(config, name)) or value
        except AttributeError:
            hooks.missing.append(f"{config.__name__}.{name}")
    tag = torch.compiler.config.cache_key_tag.removesuffix(_CACHE_TAG) + _CACHE_TAG
    with config.patch(settings), torch.compiler.config.patch(cache_key_tag=tag):  # type: ignore[attr-defined]
        yield


def cache_by_line(is_wanted: Callable[[], bool]) -> None:
    """A cached graph names the lines that it was compiled from, which its key leaves out."""

    @hooks.wrap("torch._inductor.codecache", "FxGraphHashDetails.__init__")
    def describe(original: hooks.Function, details: Any, module: Any, *args: Any, **kwargs: Any) -> None:
        original(details, module, *args, **kwargs)
        if is_wanted() and module is not None:
            details.graphstep_lines = "".join(node.stack_trace or "" for node in module.graph.nodes)


def has_loaded_triton_kernels() -> bool:
    return "torch._inductor.runtime.triton_heuristics" in sys.modules and torch.cuda.is_initialized()


def around_tuning(context: Callable[[], AbstractContextManager[Any]]) -> None:
    """A kernel's candidates are timed just before its first launch."""

    @hooks.wrap("torch._inductor.runtime.triton_heuristics", "CachingAutotuner.bench")
    def bench(original: hooks.Function, *args: Any, **kwargs: Any) -> Any:
        with context():
            return original(*args, **kwargs)


def adapt_launchers(on_static_launch: Callable[[], None]) -> None:
    """Inductor writes a function for each kernel, whose file would be "<string>", as under `python -c`."""

    @hooks.wrap("torch._inductor.runtime.triton_heuristics", "CompileResult._gen_launcher_code")
    def make_launcher(
        original: hooks.Function, result: Any, scope: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        if type(result).__name__.startswith("Static"):
            run = scope["runner"]

            def note_and_run(*arguments: Any) -> Any:
                on_static_launch()
                return run(*arguments)

            scope["runner"] = note_and_run
        launcher = original(result, scope, *args, **kwargs)
        launcher.__code__ = launcher.__code__.replace(co_filename=INDUCTORS_LAUNCHER)
        return launcher


def around_graph_calls(call: Callable[[Any, list[Any], Callable[[], Any]], Any]) -> None:
    """`call` is given the compiled graph, its inputs, and a function that runs it."""

    @hooks.wrap(_OUTPUT_CODE, "CompiledFxGraph.__call__")
    def call_graph(original: hooks.Function, graph: Any, inputs: list[Any]) -> Any:
        return call(graph, inputs, lambda: original(graph, inputs))


def is_backward(graph: Any) -> bool:
    return bool(graph.fx_kwargs.get("is_backward"))


def generated_modules(graph: Any) -> list[ModuleType]:
    """Those that hold the code which launches its kernels. A graph with constants has one of its own."""
    loaded = {*sys.modules["torch._inductor.codecache"].PyCodeCache.modules, *_new_modules}
    return [module for module in loaded if getattr(module, "key", None) == graph.cache_key]


def launch_stacks(graph: Any) -> dict[int, list[list[Frame]]]:
    """By line of the generated code, the user's stacks of the ops that it launches, sorted."""
    traces = json.loads(getattr(graph, "inductor_provenance_stack_traces_str", None) or "{}")
    stacks: dict[int, list[list[Frame]]] = {}
    latest: list[list[Frame]] = []
    for number, line in enumerate(graph.source_code.split("\n"), 1):
        if handle := re.search(r"\[Provenance debug handles\] (\S+)", line):
            latest = sorted(stack for trace in traces.get(handle[1], ()) if (stack := frames_in(trace)))
        elif latest and re.match(
            r"\s+(\w+ = )?(extern_kernels\.|torch\.ops\.|aten\.|cpp_fused|\w+\.run\()", line
        ):
            stacks[number], latest = latest, []
    return stacks


def keep_notes(make: Callable[[str, dict[torch.fx.Node, Buffer]], Any]) -> None:
    """`make` is given the generated code and its buffers. `notes_of` has the result, even from a cache."""

    @hooks.wrap(_OUTPUT_CODE, "CompiledFxGraph.__init__")
    def start(
        original: hooks.Function, graph: Any, call: Any, lowering: Any, *args: Any, **kwargs: Any
    ) -> None:
        original(graph, call, lowering, *args, **kwargs)
        vars(graph)[_PARTITIONS] = list(vars(lowering).get(_PARTITIONS, ()))
        vars(graph)[_NOTES] = make(getattr(graph, "source_code", ""), vars(lowering).get(_NOTES, {}))

    @hooks.wrap("torch._inductor.graph", "GraphLowering.run_node")
    def run_node(original: hooks.Function, lowering: Any, node: torch.fx.Node) -> Any:
        result = original(lowering, node)
        vars(lowering).setdefault(_LOWERED, {})[node] = result
        return result

    @hooks.wrap("torch._inductor.graph", "GraphLowering.compile_to_module")
    def compile_to_module(original: hooks.Function, lowering: Any) -> Any:
        module = original(lowering)
        if isinstance(module, ModuleType):
            _new_modules.add(module)
        found = {
            node: _buffer_of(node, value, lowering)
            for node, value in vars(lowering).pop(_LOWERED, {}).items()
        }
        vars(lowering)[_NOTES] = {node: buffer for node, buffer in found.items() if buffer}
        return module


_LOWERED = "_graphstep_lowered"


def _buffer_of(node: torch.fx.Node, value: Any, lowering: Any) -> Buffer | None:
    ir = sys.modules["torch._inductor.ir"]
    if node.op == "placeholder":
        return Buffer(node.name, None)
    while isinstance(value, ir.MutableBox):
        value = value.data
    if not isinstance(value, ir.Buffer | ir.ReinterpretView) or not isinstance(
        node.meta.get("val"), torch.Tensor
    ):
        return None
    layout, name = value.layout, value.get_name()
    if not isinstance(layout, ir.FixedLayout) or layout.dtype != node.meta["val"].dtype:
        return None
    # A buffer that is written in place holds several values in turn.
    if name in lowering.mutated_buffers or name in lowering.graph_inputs:
        return None
    try:
        return Buffer(name, ([*map(int, layout.size)], [*map(int, layout.stride)], int(layout.offset)))
    except TypeError:
        return None


def notes_of(graph: Any) -> Any:
    return vars(graph).get(_NOTES)


def on_skips(listener: Callable[[Skip], None], on_compiled: Callable[[Any], None]) -> None:
    """`listener` hears of what is left out of CUDA graphs, and `on_compiled` of each graph before that."""
    heard = [0]

    def tell(text: str, **flags: bool) -> None:
        heard[0] += 1
        reason, _, found_from = _SKIPPING.sub("", text).partition("Found from")
        listener(Skip(" ".join(reason.split()).rstrip(".: "), frames_in(found_from), **flags))

    @hooks.wrap("torch._inductor.cudagraph_utils", "log_cudagraph_skip_and_bump_counter")
    def log_skip(original: hooks.Function, message: str) -> Any:
        tell(message)
        return original(message)

    @hooks.wrap("torch._inductor.scheduler", "Scheduler.should_partition")
    def should_partition(
        original: hooks.Function, scheduler: Any, node: Any, *args: Any, **kwargs: Any
    ) -> Any:
        reason = original(scheduler, node, *args, **kwargs)
        if isinstance(reason, str) and torch._inductor.config.triton.cudagraphs and node.node is not None:
            origins = [node.node.get_origin_node(), *node.node.origins]
            trace = next((origin.stack_trace for origin in origins if origin and origin.stack_trace), "")
            lowering = sys.modules["torch._inductor.virtualized"].V.graph
            vars(lowering).setdefault(_PARTITIONS, {})[f"{reason} Found from {trace}"] = None
        return reason

    @hooks.wrap(_OUTPUT_CODE, "CompiledFxGraph.post_compile")
    def post_compile(
        original: hooks.Function, graph: Any, inputs: Any, constants: Any, settings: Any
    ) -> None:
        """Inductor logs no reason for partitions, nor for a region that has nothing on a GPU."""
        on_compiled(graph)
        uses_gpu, before = "cuda" in graph.device_types, heard[0]
        # Without a cache hit, the setting has been cleared by now.
        was_wanted = bool(settings["cudagraphs"]) or (
            torch._inductor.config.triton.cudagraphs and not uses_gpu
        )
        original(graph, inputs, constants, settings)
        if not was_wanted or heard[0] > before:
            return
        failures = graph.cudagraph_info.cudagraph_fail_reasons if graph.cudagraph_info else ()
        reason = graph.disabled_cudagraphs_reason or ", ".join(failures)
        if reason:
            lacks_gpu = (
                not uses_gpu and re.search("cpu device|multiple devices|no GPU ops", reason) is not None
            )
            tell(reason, for_lack_of_gpu=lacks_gpu)
        for text in vars(graph).get(_PARTITIONS, ()):
            if uses_gpu or not text.startswith("cpu ops"):
                tell(text, is_partial=bool(settings["cudagraphs"]) or not uses_gpu)
