"""Runs a script, or with -m a module, as `python` does, with the virtual GPU posing as a real one.

It is the default device then, and graphstep takes what it does for evidence, so this is how the code for real
GPUs is tested. The build makes bin/virtual-gpu-python, which calls this and can be given to --python.
"""

import importlib
import os
import runpy
import sys


def import_torch(engine_folder: str) -> None:
    from graphstep import _virtual_gpu

    vars(importlib.import_module("graphstep._virtual_gpu.machine"))["why_no_gpu"] = lambda version: (
        "it is not wanted"
    )
    _virtual_gpu.load_if_needed(engine_folder)
    vars(_virtual_gpu).update(_why_no_gpu="", load_if_needed=lambda folder: None)
    importlib.import_module("torch")


def holds_unbuilt_package(folder: str) -> bool:
    return os.path.isdir(f"{folder}/graphstep") and not os.path.exists(f"{folder}/graphstep/built_for.json")


def give_triton_a_launcher() -> None:
    """graphstep takes it for Triton's own, and calls it as it would on a real GPU."""
    from graphstep._compat import triton
    from graphstep._compiled.triton_launches import Launcher

    triton.replace_launchers(
        lambda kernel, _: Launcher(kernel._replace(name=f"{kernel.name}_on_device"), None)
    )


def main() -> None:
    sys.path[:] = [folder for folder in sys.path if not holds_unbuilt_package(folder)]
    from graphstep import _engine, _virtual_gpu

    if problem := _engine.startup_problem(None, import_torch):
        sys.exit(problem)
    _virtual_gpu.install()
    importlib.import_module("atomics").install()
    give_triton_a_launcher()
    if sys.modules["torch"].version.cuda is None:
        sys.modules["graphstep._cuda"] = sys.modules["graphstep._virtual"]
    _, sys.executable, *sys.argv = sys.argv
    if sys.argv[0] == "-m":
        del sys.argv[0]
        sys.path[0] = ""
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(sys.argv[0])
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
