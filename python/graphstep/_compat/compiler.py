"""Hooks into Dynamo and Inductor, which have no public ones."""

import contextlib
import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import CodeType, ModuleType
from typing import Any, Protocol

import torch

from graphstep._compat import pytree
from graphstep._imports import after_import

Guard = Callable[[str], AbstractContextManager[None]]


class OnSkip(Protocol):
    def __call__(self, reason: str, *, for_lack_of_gpu: bool = False, is_partial: bool = False) -> None: ...


def is_dynamo_loaded() -> bool:
    return "torch._dynamo" in sys.modules


def traced_code() -> CodeType | None:
    """The function that is being compiled, if any is."""
    context = torch._guards.TracingContext.try_get()
    return next(iter(context.traced_code), None) if context else None


@contextlib.contextmanager
def on_compiled_calls(listener: Callable[[Any], None]) -> Iterator[None]:
    """`listener` is given the function. Dynamo asks for its stance in each call of a compiled one."""
    module = vars(sys.modules["torch._dynamo.eval_frame"])
    original = module["_callback_from_stance"]

    def callback_from_stance(callback: Any) -> Any:
        if callback:
            caller = sys._getframe(1)
            while caller.f_back and caller.f_code is callback_from_stance.__code__:
                caller = caller.f_back
            listener(caller.f_locals.get("fn"))
        return original(callback)

    module["_callback_from_stance"] = callback_from_stance
    try:
        yield
    finally:
        module["_callback_from_stance"] = original


def _is_compiled(function: Any) -> bool:
    """Whether Dynamo has cached anything for it, or for what it wraps."""
    cached = sys.modules["torch._C._dynamo.eval_frame"]._debug_get_cache_entry_list
    inner = inspect.unwrap(function)
    owner = getattr(inner, "__self__", inner)
    candidates: tuple[Any, ...] = (function, inner, getattr(owner, "forward", None), type(owner).__call__)
    return any(cached(candidate.__code__) for candidate in candidates if hasattr(candidate, "__code__"))


@contextlib.contextmanager
def on_compiling(listener: Callable[[], None]) -> Iterator[None]:
    """`listener` hears when Dynamo compiles or, while it is switched off, when it first would."""
    dynamo = sys.modules["torch._dynamo"]

    def on_start(*details: Any) -> None:
        listener()

    def on_call(function: Any) -> None:
        if dynamo.eval_frame._stance.stance == "force_eager" and function and not _is_compiled(function):
            listener()

    dynamo.callback_handler.register_start_callback(on_start)
    try:
        with on_compiled_calls(on_call):
            yield
    finally:
        with contextlib.suppress(ValueError):
            dynamo.callback_handler.remove_start_callback(on_start)


def _uses_cuda(module: torch.fx.GraphModule) -> bool:
    values = pytree.tree_leaves([node.meta.get("example_value") for node in module.graph.nodes])
    return any(isinstance(value, torch.Tensor) and value.is_cuda for value in values)


def leave_inductor_out(listener: Callable[[], None]) -> None:
    """Regions that use CUDA run eagerly, and `listener` is told of each.

    Dynamo still runs, so graph breaks and `fullgraph=True` behave as they would.
    """
    wrapper: Any = torch._TorchCompileInductorWrapper
    original = wrapper.__call__

    @functools.wraps(original)
    def compile_graph(self: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        if not _uses_cuda(module):
            return original(self, module, *args, **kwargs)
        listener()
        return module.forward

    wrapper.__call__ = compile_graph


def _hear_logged_skips(on_skip: OnSkip, guard: Guard, module: ModuleType) -> None:
    original = module.log_cudagraph_skip_and_bump_counter

    @functools.wraps(original)
    def log(message: str, *args: Any, **kwargs: Any) -> Any:
        with guard("list a skipped region"):
            on_skip(message)
        return original(message, *args, **kwargs)

    vars(module)[original.__name__] = log


def _hear_silent_skips(on_skip: OnSkip, guard: Guard, module: ModuleType) -> None:
    """Inductor logs no reason for a region that has nothing on a GPU."""
    original = module.CompiledFxGraph.post_compile

    @functools.wraps(original)
    def post_compile(self: Any, *args: Any, **kwargs: Any) -> Any:
        with guard("list a skipped region"):
            if torch._inductor.config.triton.cudagraphs and "cuda" not in self.device_types:
                reason = self.disabled_cudagraphs_reason or ", ".join(
                    self.cudagraph_info.cudagraph_fail_reasons if self.cudagraph_info else ()
                )
                # The backward pass of a skipped region has no reason of its own.
                if reason:
                    on_skip(
                        reason,
                        for_lack_of_gpu=re.search("cpu device|multiple devices|no GPU ops", reason)
                        is not None,
                    )
        return original(self, *args, **kwargs)

    module.CompiledFxGraph.post_compile = post_compile


def _hear_partitions(on_skip: OnSkip, guard: Guard, module: ModuleType) -> None:
    """Inductor can also leave single ops out, between the graphs of one region."""
    original = module.Scheduler.should_partition

    @functools.wraps(original)
    def should_partition(self: Any, node: Any, *args: Any, **kwargs: Any) -> Any:
        reason = original(self, node, *args, **kwargs)
        with guard("list a skipped op"):
            is_news = reason != "cpu ops" or "cuda" in module.V.graph.device_types
            if isinstance(reason, str) and is_news and torch._inductor.config.triton.cudagraphs:
                origin = node.node and (node.node.get_origin_node() or next(iter(node.node.origins), None))
                on_skip(f"{reason} Found from {origin and origin.meta.get('stack_trace')}", is_partial=True)
        return reason

    module.Scheduler.should_partition = should_partition


def listen_for_skips(on_skip: OnSkip, guard: Guard) -> None:
    """`on_skip` hears of what Inductor leaves out of CUDA graphs. The hooks run inside `guard`."""

    def install(listen: Callable[[OnSkip, Guard, ModuleType], None], module: ModuleType) -> None:
        with guard("watch Inductor"):
            listen(on_skip, guard, module)

    listeners = {
        "cudagraph_utils": _hear_logged_skips,
        "output_code": _hear_silent_skips,
        "scheduler": _hear_partitions,
    }
    for name, listen in listeners.items():
        after_import(f"torch._inductor.{name}", functools.partial(install, listen))
