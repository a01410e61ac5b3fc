"""Wrappers that tell the recorder what the dispatcher cannot on a CPU: which tensors a GPU run would
keep on the host, and when values cross over. They change no result."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from graphstep import _compat, _native

Function = Callable[..., Any]
Wrap = Callable[[Function], Function]
Wrappers = list[tuple[Any, list[str], Wrap]]

# Equal, yet told apart by identity, so that `device=x.device` passes on where x is.
_HOST = torch.device("cpu")
_DEVICE = torch.device("cpu")

FACTORIES = """arange bartlett_window blackman_window empty empty_permuted empty_strided eye full
    hamming_window hann_window kaiser_window linspace logspace normal ones rand randint randn randperm range
    scalar_tensor tril_indices triu_indices zeros""".split()  # noqa: SIM905
_LIKE_FACTORIES = [f"{name}_like" for name in ("empty", "full", "ones", "rand", "randint", "randn", "zeros")]
_NEW_METHODS = [f"new_{name}" for name in ("empty", "empty_strided", "full", "ones", "zeros")]


def _means_host(device: Any) -> bool:
    """A "cpu" that the wrapper's caller spells out is the host. A device from a setting is the GPU."""
    if device is _HOST or device is _DEVICE:
        return device is _HOST
    literals = [value for value in sys._getframe(2).f_code.co_consts if type(value) is str and value == "cpu"]
    return any(device is literal or isinstance(device, torch.device) for literal in literals)


def _factory(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        device = kwargs.get("device")
        if (
            not _native.recording()
            or "out" in kwargs
            or (device is None and follows_tensor(original, args, kwargs))
        ):
            return original(*args, **kwargs)
        return _native.call_placed(
            not _compat.has_default_device() if device is None else _means_host(device),
            original,
            args,
            kwargs,
        )

    return wrapper


def follows_tensor(original: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    name = original.__name__
    if name == "normal":
        return any(isinstance(value, torch.Tensor) for value in (*args, *kwargs.values()))
    return name.endswith("_like") or name.startswith("new_")


def _moved(call: str, source: torch.Tensor, to_host: bool, make: Callable[[], Any]) -> Any:
    result = _native.call_placed(to_host, make, (), {})
    if to_host == _native.is_on_host(source) or not isinstance(result, torch.Tensor) or not result.is_cpu:
        return result
    if source.numel():
        _native.note_transfer(to_host, call, source)
    if result is source and source.layout == torch.strided:
        result = _native.call_unrecorded(torch.ops.aten.alias.default, (source,), {})
    _native.set_on_host(result, to_host)
    return result


def tensors_inside(data: Any) -> Iterator[torch.Tensor]:
    if isinstance(data, torch.Tensor):
        yield data
    elif isinstance(data, list | tuple):
        for item in data[:64]:
            yield from tensors_inside(item)


def _from_data(original: Function) -> Function:
    """torch.tensor and its kin, which take Python data, an array or a tensor."""
    is_method = original.__name__ == "new_tensor"
    call = "new_tensor()" if is_method else f"torch.{original.__name__}()"

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not _native.recording():
            return original(*args, **kwargs)
        data = args[is_method] if len(args) > is_method else kwargs.get("data", kwargs.get("obj"))
        like = args[0] if is_method else data
        if (device := kwargs.get("device")) is not None:
            to_host = _means_host(device)
        else:
            to_host = (
                _native.is_on_host(like)
                if isinstance(like, torch.Tensor)
                else not _compat.has_default_device()
            )
        if isinstance(data, torch.Tensor):
            return _moved(call, data, to_host, lambda: original(*args, **kwargs))
        if read := [tensor for tensor in tensors_inside(data) if not _native.is_on_host(tensor)]:
            _native.note_transfer(True, call, read[0])
        result = _native.call_placed(to_host, original, args, kwargs)
        if not to_host and result.numel() and result.is_cpu:
            _native.note_transfer(False, call, result)
        return result

    return wrapper


def _to(original: Function) -> Function:
    call = f"{original.__name__}()"

    def wrapper(self: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        goal = "cpu" if call == "cpu()" else kwargs.get("device", args[0] if args else kwargs.get("other"))
        if goal is None or isinstance(goal, torch.dtype) or not _native.recording():
            return original(self, *args, **kwargs)
        to_host = (
            _native.is_on_host(goal)
            if isinstance(goal, torch.Tensor)
            else call == "cpu()" or _means_host(goal)
        )
        return _moved(call, self, to_host, lambda: original(self, *args, **kwargs))

    return wrapper


def _reader(call: str) -> Wrap:
    def wrap(original: Function) -> Function:
        def wrapper(self: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
            if not torch.compiler.is_compiling():
                _native.note_read(self)
            if torch.compiler.is_compiling() or not _native.recording():
                return original(self, *args, **kwargs)
            if not _native.is_on_host(self) and not self.is_meta and self.numel():
                _native.note_transfer(True, call, self)
            # Formatting runs ops of its own, whose number depends on the values.
            return _native.call_unrecorded(original, (self, *args), kwargs)

        return wrapper

    return wrap


def _one_hot(original: Function) -> Function:
    """Given the number of classes, only its CPU version reads the values."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        count = args[1] if len(args) > 1 else kwargs.get("num_classes", -1)
        if (
            not torch.compiler.is_compiling()
            and _native.recording()
            and isinstance(count, int)
            and count >= 0
        ):
            return _native.call_cpu_checked(original, args, kwargs)
        return original(*args, **kwargs)

    return wrapper


class _Watched(_compat.TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Function, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


def _without_cpu_shortcuts(original: Function) -> Function:
    """Unless it is watched, PyTorch fills memory here through a pointer, which no op shows."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or not _native.recording():
            return original(*args, **kwargs)
        with _Watched():  # type: ignore[no-untyped-call]
            return _native.call_cpu_checked(original, args, kwargs)

    return wrapper


def device_property() -> property:
    read = _compat.TensorBase.device.__get__

    def device(self: torch.Tensor) -> Any:
        found = read(self)
        if found != _DEVICE:
            return found
        return _HOST if _native.is_on_host(self) else _DEVICE

    return property(device)


READERS: Wrappers = [
    (torch.Tensor, ["tolist"], _reader("tolist()")),
    (torch.Tensor, ["numpy"], _reader("numpy()")),
    (torch.Tensor, ["__repr__", "__format__"], _reader("printing")),
]
CPU_KERNELS: Wrappers = [
    (torch.nn.functional, ["one_hot"], _one_hot),
    (torch, ["quantile", "nanquantile", "max_pool1d"], _without_cpu_shortcuts),
    (torch.Tensor, ["quantile", "nanquantile"], _without_cpu_shortcuts),
]


# Everything that makes a tensor on a device of the caller's choice, or moves one.
PREDICTORS: Wrappers = [
    (torch, FACTORIES + _LIKE_FACTORIES, _factory),
    (torch.fft, ["fftfreq", "rfftfreq"], _factory),
    (torch.Tensor, _NEW_METHODS, _factory),
    (torch, ["tensor", "as_tensor", "asarray"], _from_data),
    (torch.Tensor, ["new_tensor"], _from_data),
    (torch.Tensor, ["to", "cpu", "type_as"], _to),
]
