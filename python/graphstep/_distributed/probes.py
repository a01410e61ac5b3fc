"""Telling code that needs a launcher from code that only tries whether there is one."""

import ast
import sys
import traceback

from graphstep._frames import owner_of
from graphstep._source import lines_of, parse_file


def _swallows(handler: ast.ExceptHandler, error: type[Exception]) -> bool:
    caught = {
        node.id for node in ast.walk(handler.type or ast.Name("Exception")) if isinstance(node, ast.Name)
    }
    raises = any(isinstance(node, ast.Raise) for node in ast.walk(handler))
    return not raises and any(kind.__name__ in caught for kind in error.__mro__)


def is_ready_for(error: type[Exception]) -> bool:
    """Whether the innermost function of the user's would catch `error` where it is now, and go on."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        if owner_of(frame.f_code.co_filename) == "user":
            return any(
                isinstance(node, ast.Try)
                and node.lineno >= frame.f_code.co_firstlineno
                and any(line in lines_of(statement) for statement in node.body)
                and any(_swallows(handler, error) for handler in node.handlers)
                for node in ast.walk(parse_file(frame.f_code.co_filename) or ast.Pass())
            )
    return False
