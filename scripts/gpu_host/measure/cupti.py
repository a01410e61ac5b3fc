"""CUPTI's raw buffers for the launches of a graph, taken without graphstep."""

import base64
import ctypes
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, byref, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

import torch

from gpu_host import Row
from gpu_host.measure.stream_rules import load_library

# tests/cuda/cupti_records_test.cpp holds these numbers against the headers of CUDA 12 and 13.
MEMCPY, MEMSET, DRIVER, RUNTIME, CONCURRENT_KERNEL, EXTERNAL_CORRELATION = 1, 2, 4, 5, 10, 39
RESOURCE_DOMAIN, GRAPH_NODE_CLONED = 3, 20
KERNEL_NAME_OFFSET, RESOURCE_DESCRIPTOR_OFFSET, NODE_OFFSET, ORIGINAL_NODE_OFFSET = 104, 16, 16, 24
CUSTOM_MARK, FLUSH_FORCED = 5, 1
BUFFER_BYTES = 4 << 20


def _pointer_at(address: int) -> int:
    return c_void_p.from_address(address).value or 0


class _Recorder:
    def __init__(self) -> None:
        self.cupti: Any = load_library("cupti")
        self.buffers: list[str] = []
        # By the address that a kernel's record holds.
        self.names: dict[int, str] = {}
        self.clones: dict[int, int] = {}
        self._memory: list[Any] = []
        self._callbacks = (
            CFUNCTYPE(None, c_void_p, c_uint32, c_uint32, c_void_p)(self._note_clone),
            CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))(self._give_buffer),
            CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)(self._take_buffer),
        )
        subscriber = c_void_p()
        codes = [self.cupti.cuptiSubscribe(byref(subscriber), self._callbacks[0], None)]
        codes += [self.cupti.cuptiEnableCallback(1, subscriber, RESOURCE_DOMAIN, GRAPH_NODE_CLONED)]
        codes += [self.cupti.cuptiActivityRegisterCallbacks(*self._callbacks[1:])]
        kinds = (MEMCPY, MEMSET, DRIVER, RUNTIME, CONCURRENT_KERNEL, EXTERNAL_CORRELATION)
        codes += map(self.cupti.cuptiActivityEnable, kinds)
        if any(codes):
            raise RuntimeError(f"CUPTI does not start: {codes}")

    def node_id(self, node: int | None) -> int:
        found = c_uint64()
        self.cupti.cuptiGetGraphNodeId(c_void_p(node), byref(found))
        return found.value

    def _note_clone(self, user: int, domain: int, callback: int, data: int) -> None:
        nodes = _pointer_at(data + RESOURCE_DESCRIPTOR_OFFSET)
        clone, original = (_pointer_at(nodes + offset) for offset in (NODE_OFFSET, ORIGINAL_NODE_OFFSET))
        self.clones[self.node_id(clone)] = self.node_id(original)

    def _give_buffer(self, buffer: Any, size: Any, most_records: Any) -> None:
        self._memory.append((c_uint64 * (BUFFER_BYTES // 8))())
        buffer[0], size[0], most_records[0] = ctypes.addressof(self._memory[-1]), BUFFER_BYTES, 0

    def _take_buffer(self, context: int, stream: int, buffer: int, size: int, filled: int) -> None:
        self.buffers.append(base64.b64encode(ctypes.string_at(buffer, filled)).decode())
        record = c_void_p()
        while self.cupti.cuptiActivityGetNextRecord(c_void_p(buffer), c_size_t(filled), byref(record)) == 0:
            assert record.value
            is_kernel = c_uint32.from_address(record.value).value == CONCURRENT_KERNEL
            if is_kernel and (name := _pointer_at(record.value + KERNEL_NAME_OFFSET)):
                self.names[name] = ctypes.string_at(name).decode()

    def buffers_of(self, action: Callable[[], Any]) -> list[str]:
        self.cupti.cuptiActivityPushExternalCorrelationId(CUSTOM_MARK, c_uint64(1))
        action()
        self.cupti.cuptiActivityPopExternalCorrelationId(CUSTOM_MARK, byref(c_uint64()))
        torch.cuda.synchronize()
        self.cupti.cuptiActivityFlushAll(FLUSH_FORCED)
        taken, self.buffers = self.buffers, []
        return taken


# CUPTI goes on calling back for as long as the process lives.
_recorders: list[_Recorder] = []


def record_launches(graph: torch.cuda.CUDAGraph, eager: Callable[[], Any]) -> Row:
    """The graph must have been kept, and not instantiated."""
    _recorders.append(recorder := _Recorder())
    cuda, raw, count = load_library("cudart"), c_void_p(graph.raw_cuda_graph()), c_size_t()
    cuda.cudaGraphGetNodes(raw, None, byref(count))
    nodes = (c_void_p * count.value)()
    cuda.cudaGraphGetNodes(raw, nodes, byref(count))
    row: Row = {"captured_node_ids": [recorder.node_id(node) for node in nodes]}
    row["instantiating"] = recorder.buffers_of(graph.instantiate)
    executable_id = c_uint32()
    recorder.cupti.cuptiGetGraphExecId(c_void_p(graph.raw_cuda_graph_exec()), byref(executable_id))
    row["launches"] = [recorder.buffers_of(graph.replay) for _ in range(2)]
    row["eager"] = recorder.buffers_of(eager)
    return row | {"executable_id": executable_id.value, "clones": recorder.clones, "names": recorder.names}
