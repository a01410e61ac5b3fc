"""Tensors that are asked for on a GPU are made on the CPU, and labelled with where they would be.

The program is told `cuda:0`. PyTorch's own Python is told the truth, so that it takes its CPU paths.
"""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch.overrides import _get_current_function_mode_stack
from torch.utils._device import DeviceContext

from graphstep import _native, _placement
from graphstep._native import Residence
from graphstep._patches import Replacements
from graphstep._placement import Function
from graphstep._run import events
from graphstep._run.imports import after_import

_CPU, _CUDA = torch.device("cpu"), torch.device("cuda", 0)
# A CPU to PyTorch's code, and the emulated device to these wrappers when that code hands it back.
_CPU_AS_DEVICE = torch.device("cpu", 0)
_NEED_THE_PLAIN_TRUTH = (
    "torch._",
    "torch.fx",
    "torch.export",
    "torch.distributed",
    "torch.serialization",
    "graphstep.",
)
_announced = False


def announce() -> None:
    global _announced
    if not _announced:
        _announced = True
        events.tell("emulating")


def asker(depth: int = 2) -> str:
    """The module whose code is calling, if it is PyTorch's or graphstep's, and else an empty string."""
    frame = sys._getframe(depth - 1).f_back
    name = frame.f_globals.get("__name__") if frame else "torch._C"
    return name if isinstance(name, str) and name.partition(".")[0] in ("torch", "graphstep") else ""


def on_device(tensor: torch.Tensor) -> bool:
    return _native.residence_of(tensor) == Residence.device


def _residence_at(device: Any) -> Residence | None:
    """None for a device that is not emulated, such as "meta"."""
    named = _CUDA if isinstance(device, int) else torch.device(device)
    if named.type == "cuda" or named == _CPU_AS_DEVICE:
        return Residence.device
    return Residence.host if named.type == "cpu" else None


def _default_device() -> torch.device:
    modes = _get_current_function_mode_stack() if torch._C._len_torch_function_stack() else []
    return next((mode.device for mode in reversed(modes) if isinstance(mode, DeviceContext)), _CPU)


def _made_at(residence: Residence, original: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if residence == Residence.device:
        announce()
    return _native.call_at(residence, original, args, kwargs)


def _on_cpu(kwargs: dict[str, Any]) -> dict[str, Any]:
    """For what gets no label: sparse tensors, and those of code that is being compiled."""
    device = kwargs.get("device")
    return kwargs | {"device": _CPU} if device is not None and _residence_at(device) is not None else kwargs


def _unlabelled(original: Function) -> Function:
    return lambda *args, **kwargs: original(*args, **_on_cpu(kwargs))


def _factory(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return original(*args, **_on_cpu(kwargs))
        device = kwargs.get("device")
        if device is None and ("out" in kwargs or _placement.follows_tensor(original, args, kwargs)):
            return original(*args, **kwargs)
        residence = _residence_at(_default_device() if device is None else device)
        if residence is None:
            return original(*args, **kwargs)
        residence = Residence.pinned if kwargs.pop("pin_memory", False) else residence
        return _made_at(residence, original, args, kwargs | {"device": _CPU})

    return wrapper


def _move(
    call: str, source: torch.Tensor, goal: Residence, convert: Callable[[], Any], waits: bool = True
) -> Any:
    """`convert` does what was asked for, but on the CPU."""
    is_plain = type(source).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    if not is_plain or on_device(source) == (goal == Residence.device):
        return convert()
    # A graph can hold a copy from pinned memory that does not block.
    if _native.recording() and source.numel() and (waits or _native.residence_of(source) != Residence.pinned):
        _native.note_transfer(goal != Residence.device, call, source)
    result = _made_at(goal, convert, (), {})
    if isinstance(result, torch.Tensor) and on_device(result) != (goal == Residence.device):
        return _made_at(goal, torch._C.TensorBase.to, (result,), {"copy": True})
    return result


def _from_data(original: Function) -> Function:
    is_method = original.__name__ == "new_tensor"
    call = "new_tensor()" if is_method else f"torch.{original.__name__}()"

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return original(*args, **_on_cpu(kwargs))
        data = args[is_method] if len(args) > is_method else kwargs.get("data", kwargs.get("obj"))
        like, device = args[0] if is_method else data, kwargs.get("device")
        if device is None:
            device = _true_device(like) if isinstance(like, torch.Tensor) else _default_device()
        if (residence := _residence_at(device)) is None:
            return original(*args, **kwargs)
        residence = Residence.pinned if kwargs.pop("pin_memory", False) else residence
        kwargs |= {"device": _CPU}
        if isinstance(data, torch.Tensor):
            return _move(call, data, residence, lambda: original(*args, **kwargs))
        if read := [tensor for tensor in _placement.tensors_inside(data) if on_device(tensor)]:
            _native.note_transfer(True, call, read[0])
        if residence == Residence.device and not isinstance(data, list | tuple | int | float | complex):
            # On the CPU the result would share an array's memory.
            return _move(call, host := original(*args, **kwargs), residence, lambda: host)
        result = _made_at(residence, original, args, kwargs)
        _native.set_residence(result, residence)
        if residence == Residence.device and result.numel():
            _native.note_transfer(False, call, result)
        return result

    return wrapper


def _to(original: Function) -> Function:
    call = f"{original.__name__}()"

    def wrapper(self: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        goal = kwargs.get("device", args[0] if args else kwargs.get("other", kwargs.get("tensor")))
        if goal is None or isinstance(goal, torch.dtype):
            return original(self, *args, **kwargs)
        residence = _residence_at(_true_device(goal) if isinstance(goal, torch.Tensor) else goal)
        if residence is None:
            return original(self, *args, **kwargs)
        if "device" in kwargs:
            kwargs["device"] = _CPU
        elif not isinstance(goal, torch.Tensor):
            args = (_CPU, *args[1:])
        waits = not kwargs.get("non_blocking") and not any(value is True for value in args[1:3])
        return _move(call, self, residence, lambda: original(self, *args, **kwargs), waits)

    return wrapper


def _cuda(original: Function) -> Function:
    def wrapper(self: torch.Tensor, device: Any = None, non_blocking: bool = False, **layout: Any) -> Any:
        on_cpu = torch._C.TensorBase.cpu
        return _move("cuda()", self, Residence.device, lambda: on_cpu(self, **layout), not non_blocking)

    return wrapper


def _cpu(original: Function) -> Function:
    return lambda self, *args, **kwargs: _move(
        "cpu()", self, Residence.host, lambda: original(self, *args, **kwargs)
    )


def _type_name(kind: Any) -> str:
    return kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}"


def _type(original: Function) -> Function:
    def wrapper(self: torch.Tensor, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
        if dtype is None:
            return (
                original(self).replace("torch.", "torch.cuda.")
                if on_device(self) and not asker()
                else original(self)
            )
        if isinstance(dtype, torch.dtype):
            return original(self, dtype, *args, **kwargs)
        name = _type_name(dtype)
        goal = Residence.device if name.startswith("torch.cuda.") else Residence.host
        return _move("type()", self, goal, lambda: original(self, name.replace(".cuda", ""), *args, **kwargs))

    return wrapper


def _keeping_residence(original: Function) -> Function:
    def wrapper(self: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        result = original(self, *args, **kwargs)
        _native.set_residence(result, _native.residence_of(self))
        return result

    return wrapper


def _grouping_by_emulated_device(original: Function) -> Function:
    """Optimizers and gradient clipping move tensors to the devices that this names."""

    def group(*args: Any, **kwargs: Any) -> Any:
        return {
            (_true_device(lists[0][0]), dtype): (lists, indices)
            for (_, dtype), (lists, indices) in original(*args, **kwargs).items()
        }

    return group


def _parsing_an_index(original: Function) -> Function:
    """For `Module.to(0)`."""

    def parse(*args: Any, **kwargs: Any) -> Any:
        if type(kwargs.get("device")) is int:
            kwargs["device"] = _CUDA
        return original(*((_CUDA, *args[1:]) if args and type(args[0]) is int else args), **kwargs)

    return parse


def _defaulting_to_the_device(original: Function) -> Function:
    def set_type(kind: Any) -> None:
        name = _type_name(kind)
        original(name.replace(".cuda", ""))
        torch.set_default_device("cuda" if ".cuda" in name else None)

    return set_type


def _naming_the_gpu(original: Function) -> Function:
    return lambda: _CUDA if _default_device().type == "cuda" else original()


def _label_compiled_results(module: ModuleType) -> None:
    """Inductor allocates them outside the dispatcher."""
    original = module.CompiledFxGraph.__call__

    def call(self: Any, inputs: list[Any]) -> Any:
        has_device = any(isinstance(value, torch.Tensor) and on_device(value) for value in inputs)
        results = original(self, inputs)
        for result in results if has_device else ():
            if isinstance(result, torch.Tensor) and _native.residence_of(result) == Residence.unknown:
                _native.set_residence(result, Residence.device)
        return results

    module.CompiledFxGraph.__call__ = call


def _pin_memory(self: torch.Tensor, device: Any = None) -> Any:
    return self if _is_pinned(self) else _native.call_at(Residence.pinned, torch.clone, (self,), {})


def _is_pinned(self: torch.Tensor, device: Any = None) -> bool:
    return _native.residence_of(self) == Residence.pinned


def _true_device(tensor: torch.Tensor) -> Any:
    return _CPU_AS_DEVICE if on_device(tensor) else torch._C.TensorBase.device.__get__(tensor)


def _device(self: torch.Tensor) -> Any:
    if not on_device(self) or (name := asker()).startswith(_NEED_THE_PLAIN_TRUTH):
        return torch._C.TensorBase.device.__get__(self)
    return _CPU_AS_DEVICE if name else _CUDA


def _pretending(name: str, pretended: Any) -> Function:
    member = getattr(torch._C.TensorBase, name)
    real = member if callable(member) else member.__get__
    return lambda self: pretended if on_device(self) and not asker() else real(self)


def _restore_on_device(storage: Any, location: str) -> Any:
    if not location.startswith("cuda"):
        return None
    announce()
    _native.set_residence(torch.empty(0, dtype=torch.uint8).set_(storage), Residence.device)
    return storage


def install(replaced: Replacements) -> None:
    replaced.wrap(
        [
            *_placement.READERS,
            *_placement.CPU_KERNELS,
            *_placement.makers(_factory, _from_data),
            (torch, [f"sparse_{kind}_tensor" for kind in ("coo", "csr", "csc", "bsr", "bsc")], _unlabelled),
            (torch.Tensor, ["to", "type_as"], _to),
            (torch.Tensor, ["cuda"], _cuda),
            (torch.Tensor, ["cpu"], _cpu),
            (torch.Tensor, ["type"], _type),
            (torch.Tensor, ["__deepcopy__", "new"], _keeping_residence),
            (torch, ["get_default_device"], _naming_the_gpu),
            (torch, ["set_default_tensor_type"], _defaulting_to_the_device),
            (torch._C, ["_group_tensors_by_device_and_dtype"], _grouping_by_emulated_device),
            (torch._C._nn, ["_parse_to"], _parsing_an_index),
        ]
    )
    members = {
        "device": property(_device),
        "is_cuda": property(_pretending("is_cuda", True)),
        "is_cpu": property(_pretending("is_cpu", False)),
        "get_device": _pretending("get_device", 0),
        "pin_memory": _pin_memory,
        "is_pinned": _is_pinned,
        "record_stream": lambda self, stream: None,
    }
    # A lazy parameter knows by identity which methods it allows.
    lazy: Any = torch.nn.parameter.UninitializedParameter
    lazy._allowed_methods[:0] = [
        torch.Tensor.to,
        torch.Tensor.cuda,
        torch.Tensor.cpu,
    ]
    for name, member in members.items():
        replaced.set(torch.Tensor, name, member)
    replaced.set(
        torch.UntypedStorage, "cuda", lambda self, *args, **kwargs: _restore_on_device(self.clone(), "cuda")
    )
    after_import("torch._inductor.output_code", _label_compiled_results)
    # Ahead of PyTorch's own, whose priority is 20.
    torch.serialization.register_package(19, lambda storage: None, _restore_on_device)
