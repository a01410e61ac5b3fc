"""Hooks into Dynamo, which has no public ones."""

import contextlib
import functools
import inspect
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch

from graphstep._compat import hooks
from graphstep._frames import Frame, owner_of

_EVAL_FRAME, _CONVERT_FRAME = "torch._dynamo.eval_frame", "torch._dynamo.convert_frame"
_RESUME = re.compile(r"(?:torch_dynamo_resume_in_)+(.*?)(?:_at_\d+)*_at_(\d+)")
# The globals that Dynamo adds to the user's modules.
GENERATED_GLOBALS = ("__compiled_fn", "__resume_at", "__import_", "__builtins_dict", "___unnamed_scope")


class CompiledCall(NamedTuple):
    """A call of what `torch.compile` has returned."""

    name: str
    code: CodeType | None
    wants_graphs: bool


def has_default_stance() -> bool:
    """With `torch.compiler.set_stance`, a program can have calls run eagerly."""
    return getattr(vars(sys.modules[_EVAL_FRAME]).get("_stance"), "stance", "default") == "default"


def uncompiled_module(module: torch.nn.Module) -> torch.nn.Module:
    return vars(module).get("_modules", {}).get("_orig_mod") or module


def _describe_call(function: Any, context: Any) -> CompiledCall:
    inner = inspect.unwrap(
        function, stop=lambda value: isinstance(getattr(value, "__self__", None), torch.nn.Module)
    )
    owner = getattr(inner, "__self__", inner)
    name = getattr(inner, "__qualname__", type(inner).__name__).rpartition("<locals>.")[2]
    if isinstance(owner, torch.nn.Module):
        is_call = inner is owner or "call" in inner.__name__
        inner = type(owner).forward if is_call else inner
        name = f"{type(owner).__name__}.{inner.__name__}"
    backend = context.callback
    while hasattr(backend, "_torchdynamo_orig_backend"):
        backend = backend._torchdynamo_orig_backend
    backend_name = getattr(backend, "compiler_name", "")
    wants_graphs = backend_name == "cudagraphs"
    if backend_name == "inductor":
        from torch._inductor import config

        wants_graphs = backend.config.get("triton.cudagraphs", config.triton.cudagraphs)
    return CompiledCall(name, getattr(inspect.unwrap(inner), "__code__", None), bool(wants_graphs))


def around_compiled_calls(enter: Callable[[Callable[[], CompiledCall], contextlib.ExitStack], bool]) -> None:
    """`enter` is given a function that describes the call, and a stack that is closed when the call ends.
    If it returns False, the call runs eagerly."""

    runs_eagerly = threading.local()

    # Each call makes these two before Dynamo takes over, and runs its `cleanups` afterwards.
    @hooks.wrap(_EVAL_FRAME, "_is_skip_guard_eval_unsafe_stance")
    def begin_call(original: hooks.Function) -> Any:
        variables = sys._getframe(2).f_locals
        if "fn" in variables and variables.get("callback"):
            if "cleanups" not in variables:
                hooks.missing.append(f"{_EVAL_FRAME}.compile_wrapper's cleanups")
                return original()
            exits, function, context = contextlib.ExitStack(), variables["fn"], variables["self"]
            variables["cleanups"].append(exits.close)
            runs_eagerly.now = not enter(lambda: _describe_call(function, context), exits)
        return original()

    @hooks.wrap(_EVAL_FRAME, "_callback_from_stance")
    def callback_from_stance(original: hooks.Function, callback: Any) -> Any:
        if not vars(runs_eagerly).pop("now", False):
            return original(callback)
        # With `fullgraph`, a call that counts no compiled frame would raise.
        if sys._getframe(2).f_locals.get("fullgraph_count_enabled"):
            set_count = vars(sys.modules[_EVAL_FRAME])["set_fullgraph_compiled_frame_count"]
            set_count(-1)
            set_count(1)
        return None

    @hooks.wrap(_CONVERT_FRAME, "CatchErrorsWrapper.__call__")
    def convert(original: hooks.Function, wrapper: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
        """Dynamo would also compile graphstep's own probes."""
        if owner_of(frame.f_code.co_filename) != "graphstep":
            return original(wrapper, frame, *args, **kwargs)
        types = sys.modules["torch._dynamo.types"]
        skip = types.FrameAction.SKIP
        return types.ConvertFrameReturn(frame_exec_strategy=types.FrameExecStrategy(skip, skip))


def around_compiling(context: Callable[[], AbstractContextManager[None]]) -> None:
    """For each frame that Dynamo compiles, and each backward pass that is compiled when it first runs."""

    @hooks.wrap("torch._dynamo.callback", "CompilationCallbackHandler.install_callbacks")
    @contextlib.contextmanager
    def install_callbacks(original: hooks.Function, handler: Any, trigger: Any, *args: Any) -> Iterator[None]:
        is_compiling = trigger.name in ("DYNAMO", "LAZY_BACKWARD")
        with context() if is_compiling else contextlib.nullcontext(), original(handler, trigger, *args):
            yield


def before_graph_calls(make: Callable[[torch.fx.Graph], Callable[[], None] | None]) -> None:
    """`make` is given each graph that Dynamo has traced. What it returns is called before each run."""

    @hooks.wrap("torch._dynamo.output_graph", "OutputGraph.call_user_compiler")
    def call_compiler(original: hooks.Function, output: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        before, compiled = make(module.graph), original(output, module, *args, **kwargs)
        if before is None:
            return compiled

        @functools.wraps(compiled)
        def run(*inputs: Any) -> Any:
            before()
            return compiled(*inputs)

        return run


def forget_compiled_code() -> None:
    torch._dynamo.reset()
    sys.modules["torch._inductor.utils"].clear_caches()


def start_of(code: CodeType) -> tuple[Frame, bool]:
    """Where the code begins, and whether that is after a graph break."""
    name = _RESUME.fullmatch(code.co_name)
    line, function = (int(name[2]), name[1]) if name else (code.co_firstlineno, code.co_name)
    return Frame(code.co_filename, line, function), bool(name)


def up_to_compiled_call(stack: list[Frame]) -> list[Frame]:
    """Without the frames inside the innermost compiled function, whose lines say little."""
    calls = [index for index, frame in enumerate(stack) if frame.function == "compile_wrapper"]
    return stack[: calls[-1]] if calls else stack


def traced_code() -> CodeType | None:
    """The first function of the user's in the frame that is being compiled, if any is."""
    context = torch._guards.TracingContext.try_get()
    codes = list(context.traced_code) if context else []
    return next((code for code in codes if owner_of(code.co_filename) == "user"), codes[0] if codes else None)


def compiled_frame_id() -> int | None:
    """Dynamo's number for that frame. The compilation of its backward pass has the same."""
    compile_id = torch._guards.CompileContext.current_compile_id()
    return compile_id.frame_id if compile_id else None


def on_graph_breaks(listener: Callable[[str, list[Frame]], None]) -> None:
    """`listener` is given the reason and the traced stack."""

    @hooks.wrap("torch._dynamo.symbolic_convert", "InstructionTranslatorBase.log_graph_break")
    def log_graph_break(
        original: hooks.Function, tracer: Any, options: Any, reason: str = "", exc: Any = None, **more: Any
    ) -> Any:
        if not getattr(exc, "logged", False):
            stack = getattr(exc, "real_stack", None) or torch._guards.TracingContext.extract_stack()
            context = re.search(r"Explanation: (.*)", reason)
            title = getattr(exc, "gb_type", "") or reason.strip().partition("\n")[0]
            frames = [Frame(frame.filename, frame.lineno or 0, frame.name) for frame in stack]
            listener(f"{title}. {context[1]}" if context else title, frames)
        return original(tracer, options, reason=reason, exc=exc, **more)


def on_recompiles(listener: Callable[[CodeType, str, int | None], None]) -> None:
    """`listener` is given the code, the failed guard, and the recompile limit if that is reached."""
    latest: list[tuple[CodeType, str]] = []

    @hooks.wrap(_CONVERT_FRAME, "get_and_maybe_log_recompilation_reasons")
    def reasons_of(original: hooks.Function, entries: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
        reasons = original(entries, frame, *args, **kwargs)
        guard = (
            re.sub(r"^[\d/!]+: |\s+#.*", "", reasons[0].partition("\n")[0]) if reasons else "a guard failed"
        )
        latest[:] = [(frame.f_code, guard)]
        return reasons

    @hooks.wrap(_CONVERT_FRAME, "exceeds_recompile_limit")
    def exceeds_limit(original: hooks.Function, *args: Any, **kwargs: Any) -> Any:
        exceeded, setting = original(*args, **kwargs)
        if latest:
            listener(*latest.pop(), getattr(torch._dynamo.config, setting) if exceeded else None)
        return exceeded, setting


def is_rewritten(code: CodeType) -> bool:
    """Whether Dynamo has made this code of one of the user's functions."""
    # That module may be absent, or half imported.
    return code in getattr(sys.modules.get("torch._dynamo.utils"), "orig_code_map", ())


def is_own_variable(name: str) -> bool:
    """Whether it is one that Dynamo adds to the code that it rewrites."""
    return re.fullmatch(r"(tmp|graph_out)_\d+", name) is not None


def guarded_expressions(frame: FrameType) -> dict[str, int | None]:
    """For a frame that `is_rewritten`, what its guards look at, as in "L['self'].scale" or "G['limit']".

    Each has the line that reads it, if that is in the frame's file.
    """
    original = sys.modules["torch._dynamo.utils"].orig_code_map[frame.f_code]
    entries = sys.modules[_EVAL_FRAME]._debug_get_cache_entry_list(original)
    pending = [entry.guard_manager.root for entry in entries if entry.code is frame.f_code]
    expressions = {}
    while pending:
        manager = pending.pop()
        texts = [text for guard in manager.get_leaf_guards() for text in guard.verbose_code_parts()]
        places = re.findall(r"# (\S+):(\d+) in ", " ".join(texts))
        lines = (int(line) for file, line in places if original.co_filename.endswith(file))
        expressions[manager.get_source()] = next(lines, None)
        pending += manager.get_child_managers()
        if hasattr(manager, "get_key_value_managers"):
            pending += [value for _, value in manager.get_key_value_managers().values() if value]
    return expressions
