"""The private names of PyTorch that graphstep needs, so that a new release has one place to break.

Only `_virtual_gpu` uses others, since it stands in for a part of `torch._C`.
"""

import ctypes
import gc
import importlib
import inspect
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
import torch.jit._builtins
import torch.utils._device
from torch.overrides import _get_current_function_mode_stack
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode

__all__ = ["TorchDispatchMode"]

pytree = _pytree
TensorBase: Any = torch._C.TensorBase
foreach_norm, foreach_sub = torch._foreach_norm, torch._foreach_sub
disabled_autocast = torch._C._DisableAutocast

# The method that runs a module's hooks and `forward`, and the attribute that `Module.compile` puts before it.
MODULE_CALL = "_call_impl"
COMPILED_MODULE_CALL = "_compiled_call_impl"
# What `torch.cuda.is_current_stream_capturing` calls, in `torch.cuda.graphs`.
CAPTURE_QUERY = "_cuda_isCurrentStreamCapturing"
# In each module of `torch.optim`.
CAPTURABLE_DEVICES = "_get_capturable_supported_devices"
# In `torch.autograd`, what `backward` and `grad` both call.
RUN_BACKWARD = "_engine_run_backward"
TORCH_FOLDER = os.path.dirname(torch.__file__)
# PyTorch's own optimizers, but not their base class.
OPTIMIZER_FILES = tuple(
    inspect.getfile(kind)
    for kind in torch.optim.Optimizer.__subclasses__()
    if kind.__module__.startswith("torch.")
)
TRITON_FOLDER = f"{os.path.dirname(TORCH_FOLDER)}/triton/"
# The code that compiles, and that runs what was compiled.
COMPILER_FILES = (
    f"{TORCH_FOLDER}/_functorch/_aot_autograd/",
    f"{TORCH_FOLDER}/_functorch/aot_autograd.py",
    f"{TORCH_FOLDER}/_dynamo/convert_frame.py",
    f"{TORCH_FOLDER}/_inductor/",
    TRITON_FOLDER,
)
DYNAMO_FOLDER = f"{TORCH_FOLDER}/_dynamo/"
# The modules that compute differently in training.
TRAINING_MODULES = (torch.nn.modules.dropout._DropoutNd, torch.nn.modules.batchnorm._BatchNorm)


# The code that only passes a call on to `forward`, unless `is_plain_call` is false.
MODULE_CALL_CODES = (torch.nn.Module._wrapped_call_impl.__code__, torch.nn.Module._call_impl.__code__)
_HOOK_TABLES = ("_backward_hooks", "_backward_pre_hooks", "_forward_hooks", "_forward_pre_hooks")
_GLOBAL_HOOKS = [vars(torch.nn.modules.module)["_global" + name] for name in _HOOK_TABLES]


def is_plain_call(attributes: dict[str, Any]) -> bool:
    """Whether the module with this `__dict__` has no hooks, and is not compiled."""
    return not (any(map(attributes.get, (*_HOOK_TABLES, COMPILED_MODULE_CALL))) or any(_GLOBAL_HOOKS))


def submodules(module: Any) -> dict[str, Any]:
    """Without those of a scripted module."""
    table = vars(module).get("_modules")
    return table if isinstance(table, dict) else {}


def own_parameters(module: Any) -> list[torch.Tensor]:
    table = vars(module).get("_parameters")
    return [weight for weight in table.values() if weight is not None] if isinstance(table, dict) else []


def set_method_of_c_class(kind: type, name: str, method: Callable[..., Any]) -> None:
    """Python refuses `setattr` on such a class."""
    gc.get_referents(vars(kind))[0][name] = method
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))


def module_call() -> Callable[..., Any]:
    return torch.nn.Module._call_impl


def set_module_call(call: Callable[..., Any]) -> None:
    setattr(torch.nn.Module, MODULE_CALL, call)


def is_zero_tensor(tensor: torch.Tensor) -> bool:
    """Autograd gives some gradients as zeros that have no memory."""
    return bool(tensor._is_zerotensor())


def version(tensor: torch.Tensor) -> int:
    return int(tensor._version)


def use_count(tensor: torch.Tensor) -> int:
    """How many references C++ has to the tensor."""
    return int(tensor._use_count())  # type: ignore[attr-defined]


def storage_id(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def pytree_node(value: Any) -> Any:
    return pytree.SUPPORTED_NODES[pytree._get_node_type(value)]


def is_in_backward() -> bool:
    return torch._C._current_graph_task_id() != -1


def backward_keeps_graph() -> bool:
    return torch._C._autograd._get_current_graph_task_keep_graph()


def is_transformed() -> bool:
    """Whether a call made now is traced, batched or part of a backward pass, and so is no plain one."""
    return (
        is_in_backward()
        or torch._C._get_tracing_state() is not None
        or torch._C._functorch.peek_interpreter_stack() is not None
        or torch._C._len_torch_dispatch_stack() > 0
    )


def has_default_device() -> bool:
    """Whether `torch.set_default_device` or `with torch.device` is in force."""
    return torch._C._len_torch_function_stack() > 0 and any(
        isinstance(mode, torch.utils._device.DeviceContext) for mode in _get_current_function_mode_stack()
    )


def cache_device_constructors() -> None:
    """A default device finds its functions in a table that is filled on first use."""
    torch.utils._device._device_constructors()


def torchscript_builtins() -> dict[int, str]:
    """Operator names, by the `id` of a Python function."""
    table: dict[int, str] = torch.jit._builtins._get_builtin_table()
    return table


def when_cuda_starts(action: Callable[[], None]) -> None:
    torch.cuda._lazy_call(action)


def c10d() -> ModuleType:
    """The C++ side of `torch.distributed`."""
    return sys.modules["torch._C._distributed_c10d"]


def register_fake_backend() -> None:
    """It is named "fake", and sends nothing."""
    importlib.import_module("torch.testing._internal.distributed.fake_pg")


def unwrapped(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor that holds a wrapper's values, such as a DTensor's shard. Any other is returned as it is."""
    names = tensor.__tensor_flatten__()[0] if hasattr(tensor, "__tensor_flatten__") else ()
    inner = [value for name in names if isinstance(value := getattr(tensor, name), torch.Tensor)]
    return unwrapped(inner[0]) if len(inner) == 1 else tensor
