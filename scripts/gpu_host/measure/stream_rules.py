"""Each legal and illegal use of a capturing stream, through the CUDA runtime itself.

PyTorch refuses several of these before CUDA can. A scenario is a list of calls, and its row has each call's
error code and the state of every stream afterwards. "other:" makes a call on another thread.
"""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Any

from gpu_host import Row

_OPEN = "begin a global, launch a"
_FORK = f"{_OPEN}, record e a, wait b e, launch b"
_MODES = {"global": 0, "thread_local": 1, "relaxed": 2}

SCENARIOS = {
    "a plain capture": f"{_OPEN}, end a, replay a, sync a",
    "a fork and a join": f"{_FORK}, record f b, wait a f, end a, replay a",
    "a fork with no work and no join": f"{_OPEN}, record e a, wait b e, end a, launch b",
    "a fork with no join": f"{_FORK}, end a, launch b, launch a, sync b",
    "work after the join": f"{_FORK}, record f b, wait a f, launch b, end a",
    "a join through a third stream": f"{_FORK}, record f b, wait c f, record g c, wait a g, end a",
    "beginning on the default stream": "begin default global, launch default",
    "beginning twice": f"{_OPEN}, begin a global, end a",
    "ending with no capture": "end a, launch a",
    "ending on a forked stream": f"{_FORK}, end b, end a, launch b",
    "synchronizing the stream": f"{_OPEN}, sync a, launch a, record e a, end a, launch a",
    "synchronizing a forked stream": f"{_FORK}, sync b, launch a, end a, launch b",
    "querying the stream": f"{_OPEN}, query a, end a",
    "synchronizing the device": f"{_OPEN}, sync_device, end a, sync_device",
    "synchronizing the device on another thread": "begin a thread_local, other: sync_device, end a",
    "querying a captured event": f"{_OPEN}, record e a, query_event e, end a",
    "synchronizing a captured event": f"{_OPEN}, record e a, sync_event e, end a",
    "a captured event after the capture": f"{_OPEN}, record e a, end a, query_event e, wait b e",
    "waiting for an event from before": f"launch b, record e b, {_OPEN}, wait a e, end a",
    "waiting for an event that was never recorded": f"{_OPEN}, wait a e, end a",
    "waiting for an event of an ended capture": f"{_OPEN}, record e a, end a, {_OPEN}, wait a e, end a",
    "waiting for a broken capture": f"{_OPEN}, record e a, sync a, wait b e, end a, launch b",
    "merging two captures": f"{_OPEN}, record e a, begin b global, launch b, wait b e, end b, end a",
    "two captures side by side": f"{_OPEN}, begin b global, launch b, end a, end b",
    "the default stream waits for the capture": f"{_OPEN}, record e a, wait default e, end a, launch default",
    "work on another stream": f"{_OPEN}, launch b, launch default, end a",
    "the default stream beside a blocking one": "begin blocking global, launch default, end blocking",
    "replaying inside a capture": f"{_OPEN}, end a, {_OPEN}, replay a, end a",
    "capturing again after a failure": f"{_OPEN}, sync a, end a, {_OPEN}, end a, replay a",
    "allocating in a thread made relaxed": f"{_OPEN}, mode relaxed, malloc, mode global, end a",
    "allocating in another, relaxed thread": f"{_OPEN}, other: mode relaxed, other: malloc, end a",
    "freeing": f"{_OPEN}, free, end a",
    **{
        f"{title} in {mode} mode": f"launch b, record g b, begin a {mode}, launch a, {calls}, end a"
        for mode in _MODES
        for title, calls in {
            "allocating": "malloc",
            "pinning on another thread": "other: host_alloc",
            "synchronizing another stream": "sync b",
            "querying an earlier event on another thread": "other: query_event g",
            "ending on another thread": "other: end a",
        }.items()
    },
}


def load_library(name: str) -> ctypes.CDLL:
    """The very file that PyTorch has loaded, or in a rehearsal the virtual GPU's stand-in for it."""
    import torch

    if hasattr(process := ctypes.CDLL(None), "graphstep_start_runtime"):
        return process
    return ctypes.CDLL(f"lib{name}.so.{str(torch.version.cuda).partition('.')[0]}")


class _Runtime:
    """Each public method is a word of the scenarios, and returns CUDA's error code."""

    def __init__(self) -> None:
        self.cuda: Any = load_library("cudart")
        self.streams = {name: c_void_p() for name in ("a", "b", "c", "blocking", "default")}
        self.events = {name: c_void_p() for name in "efg"}
        self.memory, self.spare, self.graph = c_void_p(), c_void_p(), c_void_p()
        codes = [self.cuda.cudaMalloc(byref(block), c_size_t(64)) for block in (self.memory, self.spare)]
        codes += [self.cuda.cudaStreamCreateWithFlags(byref(self.streams[name]), 1) for name in "abc"]
        codes += [self.cuda.cudaStreamCreateWithFlags(byref(self.streams["blocking"]), 0)]
        codes += [self.cuda.cudaEventCreateWithFlags(byref(event), 2) for event in self.events.values()]
        if any(codes):
            raise RuntimeError(f"the CUDA runtime does not start: {codes}")

    def begin(self, stream: str, mode: str) -> Any:
        return self.cuda.cudaStreamBeginCapture(self.streams[stream], _MODES[mode])

    def end(self, stream: str) -> Any:
        return self.cuda.cudaStreamEndCapture(self.streams[stream], byref(self.graph))

    def launch(self, stream: str) -> Any:
        return self.cuda.cudaMemsetAsync(self.memory, 0, c_size_t(64), self.streams[stream])

    def replay(self, stream: str) -> Any:
        executable = c_void_p()
        code = self.cuda.cudaGraphInstantiateWithFlags(byref(executable), self.graph, ctypes.c_ulonglong(0))
        return code or self.cuda.cudaGraphLaunch(executable, self.streams[stream])

    def record(self, event: str, stream: str) -> Any:
        return self.cuda.cudaEventRecord(self.events[event], self.streams[stream])

    def wait(self, stream: str, event: str) -> Any:
        return self.cuda.cudaStreamWaitEvent(self.streams[stream], self.events[event], 0)

    def sync(self, stream: str) -> Any:
        return self.cuda.cudaStreamSynchronize(self.streams[stream])

    def query(self, stream: str) -> Any:
        return self.cuda.cudaStreamQuery(self.streams[stream])

    def sync_event(self, event: str) -> Any:
        return self.cuda.cudaEventSynchronize(self.events[event])

    def query_event(self, event: str) -> Any:
        not_ready = 600
        return 0 if (code := self.cuda.cudaEventQuery(self.events[event])) == not_ready else code

    def sync_device(self) -> Any:
        return self.cuda.cudaDeviceSynchronize()

    def malloc(self) -> Any:
        return self.cuda.cudaMalloc(byref(c_void_p()), c_size_t(64))

    def host_alloc(self) -> Any:
        return self.cuda.cudaHostAlloc(byref(c_void_p()), c_size_t(64), 0)

    def free(self) -> Any:
        return self.cuda.cudaFree(self.spare)

    def mode(self, mode: str) -> Any:
        return self.cuda.cudaThreadExchangeStreamCaptureMode(byref(c_int(_MODES[mode])))


def _states(runtime: _Runtime) -> dict[str, str]:
    """Of the streams that are in a capture. Asking about the default stream could itself be an error."""
    states = {}
    for name in ("a", "b", "c", "blocking"):
        status = c_int()
        code = runtime.cuda.cudaStreamIsCapturing(runtime.streams[name], byref(status))
        if code or status.value:
            states[name] = f"error {code}" if code else ["none", "active", "invalidated"][status.value]
    return states


def tasks() -> list[str]:
    return list(SCENARIOS)


def measure(task: str) -> Row:
    runtime, calls = _Runtime(), []
    runtime.cuda.cudaGetErrorString.restype = ctypes.c_char_p
    with ThreadPoolExecutor(1) as other_thread:
        # A thread's first call into CUDA sets it up, which a capture might not allow.
        other_thread.submit(runtime.sync_device).result()
        for call in SCENARIOS[task].split(", "):
            word, *names = call.removeprefix("other: ").split()
            action = getattr(runtime, word)
            code = other_thread.submit(action, *names).result() if "other: " in call else action(*names)
            text = runtime.cuda.cudaGetErrorString(code).decode()
            calls.append({"call": call, "code": code, "text": text, "streams": _states(runtime)})
    return {"calls": calls}
