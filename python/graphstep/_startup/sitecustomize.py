"""What `graphstep run` puts on PYTHONPATH. It starts watching once the program has imported PyTorch.

Any Python may run this, so the syntax is plain, and nothing is imported that a program could notice.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _start_watching(run_torch: "Callable[[], None]") -> None:
    import importlib.util

    if "graphstep" not in sys.modules:
        source = os.path.join(os.path.dirname(_FOLDER), "__init__.py")
        spec = importlib.util.spec_from_file_location("graphstep", source)
        assert spec is not None and spec.loader is not None
        sys.modules["graphstep"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["graphstep"])
    importlib.import_module("graphstep._run.messages").start_or_exit(run_torch)


class _AfterTorch:
    """An import finder that leaves the finding to the others."""

    searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "torch" or self.searching:
            return None
        import importlib.util

        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        loader = spec and spec.loader
        if loader:
            run_torch = loader.exec_module

            def exec_module(module: "types.ModuleType") -> None:
                del loader.exec_module
                _start_watching(lambda: run_torch(module))
                sys.meta_path.remove(self)  # type: ignore[arg-type]

            loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


def watch_for_torch() -> None:
    sys.meta_path.insert(0, _AfterTorch())  # type: ignore[arg-type]


def _run_displaced_sitecustomize() -> None:
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


if __name__ == "sitecustomize":
    import types

    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
    if os.path.isdir(os.environ.get("GRAPHSTEP_RUN", "")):
        watch_for_torch()
    _run_displaced_sitecustomize()
