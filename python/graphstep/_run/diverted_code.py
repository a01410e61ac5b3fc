"""Diverting every call of a function, also one that is yet to be defined, without touching its source.

A function is made from a code object among the constants of the code around it. That constant is replaced by code
with the same name, parameters and free variables, which hands the call on.
"""

import gc
import inspect
import sys
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from graphstep import _native

# It gets the real function, and the call's arguments.
Handler = Callable[[FunctionType, tuple[Any, ...], dict[str, Any]], Any]

_PLACEHOLDER = b"the handler"
_LAZY = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class _Diversion:
    def __init__(self, code: CodeType, handler: Handler) -> None:
        self._code, self._handler = code, handler

    def call(self, scope: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """`scope` has the globals and the cells of the function that was called."""
        return self._handler(FunctionType(self._code, scope.__globals__, closure=scope.__closure__), args, kwargs)


def is_function(code: CodeType) -> bool:
    """A generator's call runs none of its code."""
    return bool(code.co_flags & inspect.CO_OPTIMIZED) and not code.co_flags & _LAZY and code.co_name.isidentifier()


def _diverting(code: CodeType, handler: Handler) -> CodeType:
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
    more = [f"*{next(names)}"] if code.co_flags & inspect.CO_VARARGS else []
    more_keywords = [f"**{next(names)}"] if code.co_flags & inspect.CO_VARKEYWORDS else []
    parameters = [*positional, *(more or ["*"] * bool(keywords)), *keywords, *more_keywords]
    if code.co_posonlyargcount:
        parameters.insert(code.co_posonlyargcount, "/")
    free = ", ".join(code.co_freevars)
    args = "".join(f"{name}, " for name in positional + more)
    kwargs = ", ".join([*(f"{name!r}: {name}" for name in keywords), *more_keywords])
    body = f"{_docstring(code)!r}; return {_PLACEHOLDER!r}.call(lambda: [{free}], ({args}), {{{kwargs}}})"
    source = f"def outer({free}):\n def inner({', '.join(parameters)}): {body}"
    inner = compile(source, code.co_filename, "exec", dont_inherit=True)
    for _ in range(2):
        inner = next(value for value in inner.co_consts if isinstance(value, CodeType))
    diversion = _Diversion(code, handler)
    return inner.replace(
        co_consts=tuple(diversion if type(value) is bytes else value for value in inner.co_consts),
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_firstlineno=code.co_firstlineno,
    )


def _docstring(code: CodeType) -> str | None:
    has_one = sys.version_info < (3, 14) or code.co_flags & vars(inspect)["CO_HAS_DOCSTRING"]
    return code.co_consts[0] if has_one and code.co_consts and type(code.co_consts[0]) is str else None


def is_diverting(code: CodeType) -> bool:
    return any(type(value) is _Diversion for value in code.co_consts)


def divert(is_wanted: Callable[[CodeType], bool], handler: Handler) -> None:
    """For good. `is_wanted` is asked about every function of the program."""

    def replacement(code: CodeType) -> CodeType | None:
        if is_function(code) and is_wanted(code) and not is_diverting(code):
            return _diverting(code, handler)
        return None

    def divert_inside(outer: CodeType) -> None:
        for index, code in enumerate(outer.co_consts):
            if type(code) is CodeType:
                divert_inside(code)
                if other := replacement(code):
                    _native.replace_item(outer.co_consts, index, other)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and type(arguments[0]) is CodeType:
            divert_inside(arguments[0])

    for function in [value for value in gc.get_objects() if type(value) is FunctionType]:
        divert_inside(function.__code__)
        if other := replacement(function.__code__):
            function.__code__ = other
    for running in inspect.stack(0):
        divert_inside(running.frame.f_code)
    sys.addaudithook(audit)
