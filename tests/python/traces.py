"""Small traces in the profiler's format, and the public ones."""

import gzip
import json
from decimal import Decimal

import pytest
from commands import ROOT

PUBLIC = ROOT.parent / "shared/traces"
needs_public = pytest.mark.skipif(not PUBLIC.is_dir(), reason=f"the public traces are not in {PUBLIC}")
GEMM = "void at::native::gemm_kernel<128, float>(float const*, float*)"
COUNTS = ("slices", "kernels", "memcpys", "memsets", "streams", "kernel_time_ns")


def host(name, ts, dur, cat="cpu_op", tid=9, **args):
    return {"ph": "X", "cat": cat, "name": name, "pid": 9, "tid": tid, "ts": ts, "dur": dur, "args": args}


def call(name, ts, dur, correlation):
    return host(name, ts, dur, "cuda_runtime", correlation=correlation)


def work(name, ts, dur, correlation, stream=7, cat="kernel", **args):
    args |= {"device": 0, "stream": stream, "correlation": correlation}
    return {"ph": "X", "cat": cat, "name": name, "pid": 0, "tid": stream, "ts": ts, "dur": dur, "args": args}


def step(gemm_us=40):
    """A kernel, one on another stream that waits for it, a graph of three nodes, and a sync."""
    waited = {"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 2}
    return [
        host("ProfilerStep#1", 1000, 300, "user_annotation"),
        host("aten::mm", 1005, 20, **{"Input Dims": [[2, 3], [3, 4]]}),
        call("cudaLaunchKernel", 1010, 5, 1),
        call("cudaEventRecord", 1026, 1, 2),
        call("cudaStreamWaitEvent", 1028, 1, 3),
        call("cudaLaunchKernel", 1030, 5, 4),
        call("cudaGraphLaunch", 1040, 10, 5),
        call("cudaDeviceSynchronize", 1060, 145, 6),
        work(GEMM, 1020, gemm_us, 1, grid=[4, 1, 1]),
        work("Stream Wait Event", 1029, 0, 3, 20, "cuda_sync", **waited),
        work("ncclKernel_AllReduce", 1062, 30, 4, 20),
        work("Memset (Device)", 1080, 20, 5, cat="gpu_memset"),
        work("_Z4reluPf", 1100, 60, 5),
        work("Memcpy DtoD (Device -> Device)", 1150, 50, 5, cat="gpu_memcpy"),
    ]


def text_of(events):
    devices = [{"id": 0, "name": "Test GPU"}, {"id": 1, "name": "Unused GPU"}]
    header = {"schemaVersion": 1, "deviceProperties": devices, "cuda_runtime_version": 12040}
    return json.dumps(header | {"traceEvents": events}, indent=1, ensure_ascii=False)


def write_trace(here, events, name="trace.json"):
    (here / name).write_text(text_of(events))
    return name


def info_of(here, name):
    return json.loads(here.run("info", name, "--json", status=0).stdout)


def events_of(path):
    """With exact times."""
    raw = path.read_bytes()
    text = (gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw).decode().strip()
    closed = text.rstrip(",") + "]" if text.startswith("[") and not text.endswith("]") else text
    trace = json.loads(closed, parse_float=Decimal)
    return trace["traceEvents"] if isinstance(trace, dict) else trace
