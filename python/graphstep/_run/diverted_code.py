"""Diverting every call of a function, also one that is yet to be defined, without touching its source.

A function is made from a code object among the constants of the code around it. That constant is replaced
by code with the same name, parameters and free variables, which hands the call on.
"""

import contextlib
import gc
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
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
        return self._handler(
            FunctionType(self._code, scope.__globals__, closure=scope.__closure__), args, kwargs
        )


def is_function(code: CodeType) -> bool:
    """A generator's call runs none of its code."""
    return (
        bool(code.co_flags & inspect.CO_OPTIMIZED)
        and not code.co_flags & _LAZY
        and code.co_name.isidentifier()
    )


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


def _functions_of(codes: list[CodeType]) -> list[FunctionType]:
    return [holder for holder in gc.get_referrers(*codes) if type(holder) is FunctionType] if codes else []


class Diversions:
    """`is_wanted` is asked about every function of the program, until `keep_only` is called."""

    def __init__(self, is_wanted: Callable[[CodeType], bool], handler: Handler) -> None:
        self._is_wanted, self._handler = is_wanted, handler
        self._is_looking = True
        # By the id of each diverting code object, that and the real one.
        self._codes: dict[int, tuple[CodeType, CodeType]] = {}
        # The tuple and the index of each constant that was replaced, and what has replaced it.
        self._constants: list[tuple[tuple[Any, ...], int, CodeType]] = []
        self._functions: list[tuple[weakref.ref[FunctionType], CodeType]] = []
        self._knows_functions = False
        self._pauses = 0
        for function in [value for value in gc.get_objects() if type(value) is FunctionType]:
            self._divert_inside(function.__code__)
            if other := self._replacement(function.__code__):
                function.__code__ = other
        for running in inspect.stack(0):
            self._divert_inside(running.frame.f_code)
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and self._is_looking and type(arguments[0]) is CodeType:
            self._divert_inside(arguments[0])

    def _replacement(self, code: CodeType) -> CodeType | None:
        if id(code) in self._codes or not is_function(code) or not self._is_wanted(code):
            return None
        other = _diverting(code, self._handler)
        self._codes[id(other)], self._knows_functions = (other, code), False
        return other

    def _divert_inside(self, outer: CodeType) -> None:
        for index, code in enumerate(outer.co_consts):
            if type(code) is CodeType:
                self._divert_inside(code)
                if other := self._replacement(code):
                    _native.replace_item(outer.co_consts, index, other)
                    self._constants.append((outer.co_consts, index, other))

    def _put(self, diverts: bool) -> None:
        if not self._knows_functions:
            self._knows_functions = True
            found = _functions_of([other for other, _ in self._codes.values()])
            self._functions = [(weakref.ref(function), function.__code__) for function in found]
        for constants, index, other in self._constants:
            _native.replace_item(constants, index, self._codes[id(other)][not diverts])
        for reference, other in self._functions:
            if function := reference():
                function.__code__ = self._codes[id(other)][not diverts]

    def keep_only(self, code: CodeType) -> None:
        """Gives every other function its real code back."""
        self._is_looking, self._knows_functions = False, False
        self._put(diverts=False)
        self._codes = {key: pair for key, pair in self._codes.items() if pair[1] is code}
        self._constants = [entry for entry in self._constants if id(entry[2]) in self._codes]
        self._functions = [entry for entry in self._functions if id(entry[1]) in self._codes]
        self._put(diverts=True)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Around compiled code, since Dynamo cannot follow the diverting code."""
        self._pauses += 1
        self._put(diverts=False)
        try:
            yield
        finally:
            self._pauses -= 1
            self._put(diverts=self._pauses == 0)
