"""Triton and Inductor on the virtual GPU. Triton makes no GPU code, and core/triton runs its IR."""

import importlib.util
import os
from collections.abc import Callable, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from graphstep._compat import hooks
from graphstep._compiled import kernels
from graphstep._installation import cache_folder

_DRIVER, _COMPILER = "triton.backends.nvidia.driver", "triton.backends.nvidia.compiler"
# Nothing that was compiled or tuned here may reach a real GPU, so the user's caches are left alone.
_CACHE = cache_folder() / "virtual-gpu"


def _run_once(call: Callable[[], object], quantiles: Sequence[float] | None = None, **settings: Any) -> Any:
    """Every candidate takes the same time, so the first wins. The wait makes tuning inside a capture fail."""
    call()
    torch.cuda.synchronize()
    return [1.0] * len(quantiles) if quantiles else 1.0


def _device_properties(device: int) -> dict[str, int]:
    properties = torch.cuda.get_device_properties(device)
    return {
        "max_shared_mem": 166_912,
        "max_num_regs": 65_536,
        "multiprocessor_count": properties.multi_processor_count,
        "warpSize": 32,
        "sm_clock_rate": 1_000_000,
        "mem_clock_rate": 1_000_000,
        "mem_bus_width": 5120,
    }


@hooks.wrap(_DRIVER, "CudaDriver.__init__")
def _start_driver(original: hooks.Function, driver: Any) -> None:
    """The original would compile a C file and link NVIDIA's driver."""
    type(driver).__base__.__init__(driver)  # type: ignore[misc]
    driver.launcher_cls = lambda source, metadata: None
    driver.utils = SimpleNamespace(
        # A module, a function, and the numbers of registers, spills and threads.
        load_binary=lambda *kernel: (1, 1, 32, 0, 1024),
        unload_module=lambda module: None,
        get_device_properties=_device_properties,
    )
    driver.get_benchmarker = lambda: _run_once


@hooks.wrap(_COMPILER, "CUDABackend.add_stages")
def _add_stages(original: hooks.Function, backend: Any, stages: dict[str, Any], *args: Any) -> None:
    def make_no_binary(module: Any, metadata: dict[str, Any]) -> bytes:
        metadata.update(name=module.get_entry_func_name(), shared=0, tensordesc_meta=None)
        metadata.update(global_scratch_size=0, profile_scratch_size=0)
        return b"virtual GPU"

    original(backend, stages, *args)
    for name in stages.keys() - {"ttir"}:
        del stages[name]
    stages["cubin"] = make_no_binary


@hooks.wrap(_COMPILER, "CUDABackend.hash")
def _hash(original: hooks.Function, backend: Any) -> str:
    return f"graphstep's virtual GPU-{backend.target.arch}"


@hooks.wrap("triton.compiler.compiler", "ASTSource.hash")
def _source_hash(original: hooks.Function, source: Any) -> str:
    """The IR names the kernel's file, so a copy of that is compiled anew."""
    return f"{original(source)}-{source.fn.fn.__code__.co_filename}"


@hooks.wrap(_COMPILER, "CUDABackend.parse_options")
def _parse_options(original: hooks.Function, backend: Any, options: dict[str, Any]) -> Any:
    """With the float8 type that only later GPUs have."""
    return original(backend, {"supported_fp8_dtypes": ("fp8e4b15", "fp8e4nv", "fp8e5")} | options)


@hooks.wrap("triton.runtime.cache", "get_cache_manager")
def _triton_cache(original: hooks.Function, key: str) -> Any:
    import triton

    # A program may set its own folder at any time.
    triton.knobs.cache.dir = str(_CACHE / "triton")
    triton.knobs.cache.manager_class = None
    return original(key)


@hooks.wrap("torch._inductor.runtime.cache_dir_utils", "cache_dir")
def _inductor_cache(original: hooks.Function) -> str:
    os.makedirs(_CACHE / "inductor", 0o700, exist_ok=True)
    return str(_CACHE / "inductor")


def _why_not_compiled(settings: dict[str, Any]) -> str:
    from torch._inductor import config

    if not (torch.version.cuda and importlib.util.find_spec("triton")):
        return "has no Triton here. For that, install the CUDA build of PyTorch, which needs no driver"
    return "cannot run cpp_wrapper's launches" if settings.get("cpp_wrapper", config.cpp_wrapper) else ""


@hooks.wrap("torch", "_TorchCompileInductorWrapper.__call__")
def _compile(original: hooks.Function, backend: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
    values = pytree.tree_leaves([node.meta.get("example_value") for node in module.graph.nodes])
    uses_cuda = any(isinstance(value, torch.Tensor) and value.is_cuda for value in values)
    if not (why := uses_cuda and _why_not_compiled(backend.config)):
        return original(backend, module, *args, **kwargs)

    def run_eagerly(*inputs: Any) -> Any:
        kernels.note_unseen(f"This compiled code ran eagerly, since the virtual GPU {why}.")
        return module(*inputs)

    return run_eagerly


def _benchmark(
    original: hooks.Function, benchmarker: Any, call: Callable[[], object], *args: Any, **kwargs: Any
) -> Any:
    """Inductor's candidates all compute the same, so none need run."""
    return _run_once(lambda: None, kwargs.get("quantiles"))


def _replace_benchmarkers(module: ModuleType) -> None:
    for name, kind in list(vars(module).items()):
        for method in ("benchmark_gpu", "benchmark_gpu_with_cuda_graph"):
            if isinstance(kind, type) and method in vars(kind):
                hooks.wrap(module.__name__, f"{name}.{method}")(_benchmark)


def _set_on_all_threads(config: Any, **settings: object) -> None:
    """An assignment holds only for the thread that makes it."""
    for name, value in settings.items():
        setattr(config, name, value)
        config._config[name].default = value


def _configure_inductor(config: Any) -> None:
    # Workers, remote caches and the static launcher would bypass all of this.
    _set_on_all_threads(
        config,
        compile_threads=1,
        use_static_cuda_launcher=False,
        autotune_in_subproc=False,
        fx_graph_remote_cache=False,
        autotune_remote_cache=False,
        bundled_autotune_remote_cache=False,
    )


hooks.when_imported("torch._inductor.runtime.benchmarking", _replace_benchmarkers)
hooks.when_imported("torch._inductor.config", _configure_inductor)
hooks.when_imported(
    "torch._functorch.config", lambda config: _set_on_all_threads(config, enable_remote_autograd_cache=False)
)
