"""The bindings that `torch.cuda` is written on, for a CPU build of PyTorch, which has none."""

import importlib
import sys
import warnings
from types import SimpleNamespace
from typing import Any, NoReturn

from graphstep import _virtual, _virtual_gpu

# PyTorch is still being imported.
_C: Any = importlib.import_module("torch._C")
_CAPTURE_MODES = ("global", "thread_local", "relaxed")
_LEGACY_TYPES = "Float Double Half BFloat16 Long Int Short Char Byte Bool"
# As in core/gpu/virtual_limits.h.
_ADVICE = " with a CPU build of PyTorch (install the CUDA build for that)"
_CUDA_BINDINGS = ("_cuda_", "_nccl_", "_scatter", "_gather")


def _torch() -> Any:
    return sys.modules["torch"]


def _refuse(what: str) -> NoReturn:
    from graphstep import _native

    raise RuntimeError(_native.note_virtual_gpu_limit(what + _ADVICE))


class _MissingBinding(AttributeError):
    """Code may be asking only whether it is there, so this counts only if it ends the program."""


def _missing_binding(name: str) -> NoReturn:
    if name.startswith(_CUDA_BINDINGS):
        raise _MissingBinding(f"{_virtual_gpu.LIMIT}serve torch._C.{name}{_ADVICE}.")
    raise AttributeError(f"module 'torch._C' has no attribute {name!r}")


class _StreamBase(_C.Stream):  # type: ignore[misc]
    priority = 0

    def __new__(cls, priority: int = 0, stream_ptr: int | None = None, **identity: int) -> Any:
        if stream_ptr is not None:
            _refuse("wrap an external stream")
        if identity:
            return _C.Stream.__new__(cls, **identity)
        _torch().cuda._lazy_init()
        stream = _C.Stream.__new__(cls, device="cuda", priority=priority)
        stream.priority = priority
        return stream

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3

    @property
    def cuda_stream(self) -> int:
        return int(self.stream_id)

    def __eq__(self, other: Any) -> bool:
        return (self.stream_id, self.device_index) == (other.stream_id, other.device_index)

    __hash__ = _C.Stream.__hash__


class _EventBase:
    """It holds a `torch.Event`, whose own methods take no subclass."""

    _event: Any

    def __new__(
        cls, enable_timing: bool = False, interprocess: bool = False, external: bool = False, **_: bool
    ) -> Any:
        if interprocess or external:
            _refuse("make an external or interprocess event")
        event = super().__new__(cls)
        event._event = _C.Event(device="cuda", enable_timing=enable_timing)
        return event

    def record(self, stream: Any) -> None:
        self._event.record(_C.Stream(*_stream_fields(stream)))

    def wait(self, stream: Any) -> None:
        self._event.wait(_C.Stream(*_stream_fields(stream)))

    def query(self) -> bool:
        return bool(self._event.query())

    def synchronize(self) -> None:
        self._event.synchronize()

    def elapsed_time(self, end: "_EventBase") -> float:
        return float(self._event.elapsed_time(end._event))

    @property
    def device(self) -> Any:
        return self._event.device

    @property
    def cuda_event(self) -> int:
        return int(self._event.event_id)


class _GraphBase:
    def __new__(cls, keep_graph: bool = False) -> Any:
        graph = super().__new__(cls)
        graph._forget_capture()
        return graph

    def __init__(self, keep_graph: bool = False) -> None:
        pass

    def _forget_capture(self) -> None:
        self._graph, self._has_capture = _virtual.Graph(), False

    def register_generator_state(self, generator: Any) -> None:
        self._graph.add_generator(generator._cdata)

    def capture_begin(self, pool: tuple[int, int] | None = None, capture_error_mode: str = "global") -> None:
        if self._has_capture:
            raise RuntimeError(
                "This CUDAGraph instance already owns a captured graph. "
                "To capture a new graph, create a new instance."
            )
        if _torch().cuda.current_stream().stream_id == 0:
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        self._graph.pool = pool[1] if pool else self._graph.pool
        self._graph.begin(_CAPTURE_MODES.index(capture_error_mode))

    def capture_end(self) -> None:
        self._graph.end()
        self._graph.instantiate()
        self._has_capture = True
        if self._graph.node_count() == 0:
            warnings.warn(
                "The CUDA Graph is empty. This usually means that the graph was attempted to be captured on "
                "wrong device or stream.",
                stacklevel=2,
            )

    # Newer releases end a capture in two steps.
    capture_end_pre = capture_end

    def capture_end_post(self) -> None:
        pass

    def _require_capture(self, method: str) -> _virtual.Graph:
        if not self._has_capture:
            raise RuntimeError(f"Called CUDAGraph::{method} without a preceding successful capture.")
        return self._graph

    def replay(self) -> None:
        self._require_capture("replay").launch()

    def instantiate(self) -> None:
        self._require_capture("instantiate").instantiate()

    def reset(self) -> None:
        self._forget_capture()

    def pool(self) -> tuple[int, int]:
        return 0, self._require_capture("pool").pool

    def enable_debug_mode(self) -> None:
        pass

    def debug_dump(self, debug_path: str) -> None:
        with open(debug_path, "w") as file:
            file.write(self._require_capture("debug_dump").dot_text())

    def raw_cuda_graph(self) -> int:
        _refuse("hand out CUDA's own graph")

    raw_cuda_graph_exec = raw_cuda_graph


def _properties(device: int) -> SimpleNamespace:
    return SimpleNamespace(
        name=_virtual.device_name(),
        major=8,
        minor=0,
        total_memory=_C._accelerator_getMemoryInfo(device)[1],
        multi_processor_count=108,
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=65536,
        warp_size=32,
        is_integrated=0,
        is_multi_gpu_board=0,
        gcnArchName=_virtual.device_name(),
    )


def _exchange_device(device: int) -> int:
    return -1 if device < 0 else int(_C._accelerator_exchangeDevice(device))


def _stream_fields(stream: Any) -> tuple[int, int, int]:
    return stream.stream_id, stream.device_index, stream.device_type


def _default_stream(device: int) -> tuple[int, int, int]:
    return 0, *_stream_fields(_C._accelerator_getStream(device))[1:]


def _nothing(*args: Any) -> int:
    return 0


def add_bindings(devices: int) -> None:
    """Before `torch.cuda` is imported."""

    def start() -> None:
        from graphstep import _native

        generators = tuple(map(_native.default_cuda_generator, range(devices)))
        vars(_torch().cuda).update(default_generators=generators, _get_device_properties=_properties)

    ranges = ("rangePushA", "rangePop", "rangeStartA", "rangeEnd", "markA")
    vars(_C).update(
        _has_cuda=True,
        __getattr__=_missing_binding,
        _CudaStreamBase=_StreamBase,
        _CudaEventBase=_EventBase,
        _CUDAGraph=_GraphBase,
        _graph_pool_handle=lambda: (0, _virtual.new_pool()),
        _cudart=SimpleNamespace(
            cudaMemGetInfo=_C._accelerator_getMemoryInfo,
            cudaProfilerStart=_nothing,
            cudaProfilerStop=_nothing,
            cudaError=SimpleNamespace(success=0),
        ),
        _nvtx=SimpleNamespace(**dict.fromkeys(ranges, _nothing)),
        _host_emptyCache=_nothing,
        _cuda_init=start,
        _cuda_getDeviceCount=lambda: devices,
        _cuda_getArchFlags=lambda: None,
        _cuda_getDevice=lambda: _C._accelerator_getDeviceIndex(),
        _cuda_setDevice=lambda device: _C._accelerator_setDeviceIndex(device),
        _cuda_exchangeDevice=_exchange_device,
        # Dynamo needs the two to be different objects.
        _cuda_maybeExchangeDevice=lambda device: _exchange_device(device),
        _cuda_canDeviceAccessPeer=lambda device, peer: device != peer,
        _cuda_getCurrentStream=lambda device: _stream_fields(_C._accelerator_getStream(device)),
        _cuda_getCurrentRawStream=lambda device: _C._accelerator_getStream(device).stream_id,
        _cuda_getDefaultStream=_default_stream,
        _cuda_setStream=lambda **identity: _C._accelerator_setStream(_C.Stream(**identity)),
        _cuda_synchronize=lambda: _C._accelerator_synchronizeDevice(_C._accelerator_getDeviceIndex()),
        _cuda_isCurrentStreamCapturing=lambda: _virtual.is_capturing(),
        _cuda_sleep=lambda cycles: _virtual.sleep(cycles),
        _cuda_get_sync_debug_mode=lambda: _virtual.sync_debug_mode(),
        _cuda_set_sync_debug_mode=lambda mode: _virtual.set_sync_debug_mode(mode),
        _cuda_emptyCache=lambda: _C._accelerator_emptyCache(),
        _cuda_memoryStats=lambda device: _C._accelerator_getDeviceStats(device),
        _cuda_resetPeakMemoryStats=lambda device: _C._accelerator_resetPeakStats(device),
        _cuda_resetAccumulatedMemoryStats=lambda device: _C._accelerator_resetAccumulatedStats(device),
        _cuda_cudaCachingAllocator_is_enabled=lambda: True,
        _cuda_clearCublasWorkspaces=_nothing,
        _cuda_ipc_collect=_nothing,
    )


class _LegacyType(type):
    """Stands in for the classes such as `torch.cuda.FloatTensor`, which a CPU build refuses to call."""

    def __call__(cls, *args: Any) -> Any:
        return getattr(_torch(), cls.__name__.removeprefix("torch.cuda."))(*args).cuda()

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, _torch().Tensor) and instance.type() == cls.__name__


def _new_storage(kind: type, *args: Any, **kwargs: Any) -> Any:
    torch, device = _torch(), kwargs.get("device")
    if device is None or torch.device(device).type != "cuda":
        return _C.StorageBase.__new__(kind, *args, **kwargs)
    contents = args[0] if args else 0
    make = torch.empty if isinstance(contents, int) else torch.tensor
    with _C.DisableTorchFunction():
        return make(contents, dtype=torch.uint8, device=device).untyped_storage()


def _resize_storage(storage: Any, size: int) -> Any:
    if storage.device.type == "cuda":
        _refuse("resize a storage")
    return _C.StorageBase.resize_(storage, size)


def finish() -> None:
    """Once PyTorch is imported."""
    _torch().UntypedStorage.__new__ = staticmethod(_new_storage)
    _torch().UntypedStorage.resize_ = _resize_storage
    # It would warn that this build has no cuDNN.
    _torch().backends.cudnn.is_acceptable = lambda tensor: False
    for name in (f"{kind}Tensor" for kind in _LEGACY_TYPES.split()):
        setattr(_torch().cuda, name, _LegacyType(f"torch.cuda.{name}", (), {"__module__": "torch.cuda"}))
