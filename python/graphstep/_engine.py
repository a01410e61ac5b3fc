"""Loading a compiled engine, each of which fits one Python and one PyTorch.

Old interpreters must get as far as the version check, so the syntax here is plain.
"""

import glob
import importlib
import importlib.machinery
import os
import re
import sys
from collections.abc import Callable

from graphstep._fingerprint import fingerprint
from graphstep._installation import PACKAGE, Installation, read_json

MODULES = ("graphstep._native", "graphstep._cuda", "graphstep._virtual")


_ADVICE = "Choose another interpreter with --python"


class EngineFinder:
    """Takes the compiled modules from one folder, so that those of two engines are never mixed."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> "importlib.machinery.ModuleSpec | None":
        if name not in MODULES:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, [self.folder])
        if spec is None:
            raise ModuleNotFoundError(f"{self.folder} has no {name}", name=name)
        return spec


def load(folder: str, here: "dict[str, str]", import_torch: "Callable[[str], object]") -> "str | None":
    """Loads the engine in a folder, or says why not. One that does not fit is never opened."""
    built_for = read_json(os.path.join(folder, "built_for.json"))
    if not built_for:
        return f"no engine has been compiled for Python {here['python']} and PyTorch {here['torch']}"
    if built_for != here:
        same_versions = all(built_for.get(part) == here[part] for part in ("python", "torch"))
        found = (
            "another build of that PyTorch"
            if same_versions
            else f"Python {here['python']} and PyTorch {here['torch']}"
        )
        return (
            f"the engine was built for Python {built_for.get('python')} and "
            f"PyTorch {built_for.get('torch')}, but {sys.executable} has {found}"
        )
    finder = EngineFinder(folder)
    sys.meta_path.insert(0, finder)
    import_torch(folder)
    try:
        importlib.import_module(MODULES[0])
    except ImportError as error:
        sys.meta_path.remove(finder)
        return f"the engine does not load in {sys.executable} ({error})"
    importlib.import_module("graphstep._compat.higher_order_ops").pass_interception()
    return None


def too_old(here: "dict[str, str]") -> bool:
    torch = [int(number) for number in re.findall(r"\d+", here["torch"])[:2]]
    return tuple(sys.version_info[:2]) < (3, 11) or torch < [2, 11]


class BadSettingError(Exception):
    """An environment variable that graphstep reads as it starts has a value that it cannot use."""


class _NoTorchError(Exception):
    pass


def _import_torch(folder: str = "") -> None:
    try:
        importlib.import_module("torch")
    except Exception as error:
        raise _NoTorchError(error) from None


def _import_torch_on_any_gpu(folder: str) -> None:
    importlib.import_module("graphstep._virtual_gpu").load_if_needed(folder)
    _import_torch()


def own_startup_problem(on_progress: "Callable[[str, float], None]") -> "str | None":
    """As `startup_problem`, for an engine that may have the virtual GPU."""
    return startup_problem(on_progress, _import_torch_on_any_gpu)


def startup_problem(
    on_progress: "Callable[[str, float], None] | None" = None,
    import_torch: "Callable[[str], object]" = _import_torch,
) -> "str | None":
    """Why the engine cannot run here. After None, `graphstep._native` is loaded.

    An installed graphstep may first build one, which it says on stderr and reports to `on_progress`.
    `import_torch` is called with the engine's folder, once that is known.
    """
    try:
        if import_torch is _import_torch:
            # Under `graphstep run`, this loads the engine.
            _import_torch()
        try:
            here = fingerprint()
        except Exception as error:
            # A broken PyTorch's own import error names the cause better than ours.
            _import_torch()
            raise _NoTorchError(error) from None
        return None if MODULES[0] in sys.modules else _load_or_build(here, on_progress, import_torch)
    except BadSettingError as error:
        return str(error)
    except _NoTorchError as error:
        return f"{sys.executable} cannot import PyTorch ({error}). {_ADVICE}."


def _load_or_build(
    here: "dict[str, str]",
    on_progress: "Callable[[str, float], None] | None",
    import_torch: "Callable[[str], object]",
) -> "str | None":
    problem = load(PACKAGE, here, import_torch)
    installation = Installation.at(PACKAGE)
    # A development build has a second engine, under `engines`.
    others = (
        installation.prebuilt_engines()
        if installation
        else glob.glob(os.path.join(glob.escape(PACKAGE), "engines", "*"))
    )
    if problem is None or any(load(folder, here, import_torch) is None for folder in others):
        return None
    if installation is None:
        return f"{problem}. {_ADVICE}, or build graphstep again with this one."
    if too_old(here):
        return (
            f"graphstep needs Python 3.11 and PyTorch 2.11 or later, but {sys.executable} has "
            f"Python {here['python']} and PyTorch {here['torch']}. {_ADVICE}."
        )
    if installation.was_built_in_this_environment():
        return f"{problem}. Rebuild graphstep with: {installation.rebuild_command()}"
    if any(load(folder, here, import_torch) is None for folder in installation.twins()):
        return None

    from graphstep._engine_cache import NoEngineError, cached_engine

    try:
        folder = cached_engine(installation, here, problem, on_progress)
    except NoEngineError as error:
        return f"{problem}, and {error}"
    problem = load(folder, here, import_torch)
    return problem and f"{problem}. Delete {folder} to have it built again."
