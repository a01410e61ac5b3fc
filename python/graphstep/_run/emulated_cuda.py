"""`torch.cuda`, and what else takes a device's name, on a machine with no GPU."""

import contextlib
import functools
import inspect
import os
import threading
from collections import defaultdict
from types import SimpleNamespace
from typing import Any

import torch

from graphstep import _native
from graphstep._patches import Replacements
from graphstep._placement import Function
from graphstep._run import emulated_distributed, emulated_graphs, emulated_streams, emulated_tensors, graphs
from graphstep._run.emulated_tensors import announce, asker

_MEMORY = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
_PROPERTIES = SimpleNamespace(
    name="Emulated by graphstep", major=8, minor=0, total_memory=_MEMORY, multi_processor_count=1
)
_DO_NOTHING = """init set_device empty_cache ipc_collect reset_peak_memory_stats reset_max_memory_allocated
    reset_accumulated_memory_stats set_per_process_memory_fraction set_sync_debug_mode"""
_NO_BYTES = "memory_allocated max_memory_allocated memory_reserved max_memory_reserved"
_LEGACY_TYPES = "Float Double Half BFloat16 Long Int Short Char Byte Bool"


def _giving(value: Any) -> Function:
    return lambda *args, **kwargs: value


def _for_the_program(original: Function, pretence: Function) -> Function:
    """PyTorch's own code still gets the original."""

    def either(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or asker():
            return original(*args, **kwargs)
        return pretence(*args, **kwargs)

    return functools.wraps(original)(either)


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(seed)


class _Device(contextlib.nullcontext[None]):
    def __init__(self, device: Any) -> None:
        super().__init__()


class _Generator(type):
    """Stands in for the class `torch.Generator`."""

    def __call__(cls, device: Any = "cpu") -> Any:
        return torch._C.Generator("cpu" if torch.device(device).type == "cuda" else device)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, torch._C.Generator)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(subclass, torch._C.Generator)


class _LegacyType(type):
    """Stands in for the classes such as `torch.cuda.FloatTensor`."""

    def __call__(cls, *args: Any) -> Any:
        return getattr(torch, cls.__name__)(*args).cuda()

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, getattr(torch, cls.__name__)) and emulated_tensors.on_device(instance)


def _cuda_members() -> dict[str, Any]:
    # Dynamo needs each to be an object of its own.
    members: dict[str, Any] = {name: _giving(None) for name in _DO_NOTHING.split()}
    members |= {name: _giving(0) for name in _NO_BYTES.split()}
    for name in ("Stream", "Event", "stream", "current_stream", "default_stream", "set_stream"):
        members[name] = getattr(emulated_streams, name)
    for name in (f"{kind}Tensor" for kind in _LEGACY_TYPES.split()):
        members[name] = _LegacyType(name, (), {"__module__": "torch.cuda"})
    pretences: dict[str, Function] = {
        "is_available": _giving(True),
        "is_initialized": _giving(True),
        "device_count": lambda: int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
        "is_bf16_supported": _giving(True),
        "get_device_name": _giving(_PROPERTIES.name),
        "get_device_properties": _giving(_PROPERTIES),
        "get_device_capability": _giving((_PROPERTIES.major, _PROPERTIES.minor)),
        "mem_get_info": _giving((_MEMORY, _MEMORY)),
        "memory_stats": lambda device=None: defaultdict(int),
        "memory_summary": _giving("CUDA is emulated, so there are no memory figures."),
        "manual_seed": _seed,
        "manual_seed_all": _seed,
        "get_rng_state_all": lambda: [torch.get_rng_state()],
        "set_rng_state_all": lambda states: torch.set_rng_state(next(iter(states))),
    }
    members |= {
        name: _for_the_program(getattr(torch.cuda, name), pretence) for name, pretence in pretences.items()
    }
    return members | {
        "device": _Device,
        "get_rng_state": lambda device="cuda": torch.get_rng_state(),
        "set_rng_state": lambda state, device="cuda": torch.set_rng_state(state),
        "initial_seed": lambda: torch.initial_seed(),
        "current_device": _giving(0),
        "device_of": lambda tensor: _Device(0),
        "synchronize": lambda device=None: emulated_streams.note_wait("torch.cuda.synchronize()"),
    }


def _autocast_on_cpu(original: Function) -> Function:
    def init(
        self: Any, device_type: str, dtype: torch.dtype | None = None, *args: Any, **kwargs: Any
    ) -> None:
        if device_type == "cuda":
            announce()
            device_type, dtype = (
                "cpu",
                dtype or torch.get_autocast_dtype("cpu" if torch.is_autocast_enabled("cpu") else "cuda"),
            )
        original(self, device_type, dtype, *args, **kwargs)

    return init


def _asking_after_autocast(original: Function) -> Function:
    def ask(*args: Any, **kwargs: Any) -> Any:
        about_cuda = (args[0] if args else kwargs.get("device_type", "cuda")) == "cuda"
        # Of PyTorch's own code, only custom_fwd and make_graphed_callables mean the emulated device.
        if (
            not torch.compiler.is_compiling()
            and about_cuda
            and asker() in ("", "torch.amp.autocast_mode", "torch.cuda.graphs")
            and torch._C.is_autocast_enabled("cpu")
        ):
            return original("cpu")
        return original(*args, **kwargs)

    return ask


def _scaler_on_cpu(original: Function) -> Function:
    return lambda self, device="cuda", *args, **kwargs: original(
        self, "cpu" if device == "cuda" else device, *args, **kwargs
    )


def _refusing_host_steps(original: Function) -> Function:
    def check(self: torch.optim.Optimizer) -> None:
        if _is_capturing() and not all(group["capturable"] for group in self.param_groups):
            raise RuntimeError(
                f"{type(self).__name__}.step() counts its steps on the host, so a CUDA graph cannot hold it; "
                "give the optimizer capturable=True"
            )

    return check


def _is_capturing() -> bool:
    return not torch.compiler.is_compiling() and graphs.is_capturing() and _native.recording()


def _starting_nothing(original: Function) -> Function:
    """PyTorch's C++ calls it on meeting a CUDA device, and `torch.cuda` before it needs the driver."""
    return lambda: original() if asker().startswith("torch.cuda") else None


def _watching_new_threads(original: Function) -> Function:
    def bootstrap(self: threading.Thread) -> None:
        _native.watch_this_thread(True)
        original(self)

    return bootstrap


def install() -> None:
    """For the rest of the process's life."""
    replaced = Replacements()
    emulated_tensors.install(replaced)
    emulated_distributed.install(replaced)
    for name, member in _cuda_members().items():
        replaced.set(torch.cuda, name, member)
    for name in ("CUDAGraph", "graph", "graph_pool_handle"):
        for owner in (torch.cuda, torch.cuda.graphs):
            replaced.set(owner, name, getattr(emulated_graphs, name))
    replaced.set(torch.cuda.graphs, "_cuda_isCurrentStreamCapturing", _is_capturing)
    for name in ("range_push", "range_pop", "range_start", "range_end", "mark"):
        replaced.set(torch.cuda.nvtx, name, _giving(0))
    for name in ("start", "stop"):
        replaced.set(torch.cuda.profiler, name, _giving(None))
    replaced.set(torch, "Generator", _Generator("Generator", (), {"__module__": "torch"}))
    replaced.allow_capturable_optimizers()
    health_checks = [
        name for name, _ in inspect.getmembers(torch.optim.Optimizer) if name.endswith("_health_check")
    ]
    replaced.wrap(
        [
            (torch.cuda, ["_lazy_init"], _starting_nothing),
            (torch.autocast, ["__init__"], _autocast_on_cpu),
            (torch, ["is_autocast_enabled", "get_autocast_dtype"], _asking_after_autocast),
            # A program may allow only kernels of attention that a CPU does not have.
            (torch._C, ["_set_sdp_use_math"], lambda original: lambda enabled: original(True)),
            (torch.amp.GradScaler, ["__init__"], _scaler_on_cpu),
            (torch.optim.Optimizer, health_checks, _refusing_host_steps),
            (threading.Thread, ["_bootstrap_inner"], _watching_new_threads),
        ]
    )
    _native.watch_this_thread(True)
