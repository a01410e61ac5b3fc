"""Loading the compiled engine, which fits one Python and one PyTorch.

Old interpreters must get as far as the version check, so the syntax here is plain.
"""

import json
import os
import sys

PACKAGE = os.path.dirname(os.path.abspath(__file__))


def obstacle() -> "str | None":
    """Why the engine cannot run here. After None, `graphstep._native` is loaded."""
    with open(os.path.join(PACKAGE, "built_for.json")) as file:
        built_for = json.load(file)
    advice = "Choose another interpreter with --python"
    try:
        import torch
    except Exception as error:
        return f"{sys.executable} cannot import PyTorch ({error}). {advice}."
    found = {"python": f"{sys.version_info[0]}.{sys.version_info[1]}", "torch": str(torch.__version__)}
    if found != built_for:
        return (
            f"the engine was built for Python {built_for['python']} and PyTorch {built_for['torch']}, but "
            f"{sys.executable} has Python {found['python']} and PyTorch {found['torch']}. "
            f"{advice}, or build graphstep again with this one."
        )
    try:
        import graphstep._native  # noqa: F401
    except ImportError as error:
        return f"the engine does not load in {sys.executable} ({error}). Build graphstep again with it."
    return None
