"""Small exports in the schema of Nsight Systems."""

import contextlib
import sqlite3

COLUMNS = {
    "StringIds": "id value",
    "CUPTI_ACTIVITY_KIND_RUNTIME": "start end globalTid correlationId nameId",
    "CUPTI_ACTIVITY_KIND_KERNEL": "start end globalPid deviceId streamId correlationId "
    "demangledName shortName graphNodeId",
    "CUPTI_ACTIVITY_KIND_MEMCPY": "start end globalPid deviceId streamId correlationId copyKind bytes",
    "CUPTI_ACTIVITY_KIND_MEMSET": "start end globalPid deviceId streamId correlationId bytes",
    "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": "start end globalPid deviceId streamId correlationId graphId",
    "CUPTI_ACTIVITY_KIND_CUDA_EVENT": "globalPid deviceId streamId correlationId eventId",
    "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION": "start end globalPid deviceId streamId correlationId "
    "eventId syncType",
    "CUDA_GRAPH_NODE_EVENTS": "start globalTid graphNodeId originalGraphNodeId",
    "NVTX_EVENTS": "start end globalTid eventType text textId",
    "TARGET_INFO_GPU": "id name",
    "TARGET_INFO_GPU_METRICS": "typeId metricId metricName",
    "GPU_METRICS": "timestamp typeId metricId value",
}
NAMES = "cudaLaunchKernel_v7000 cudaGraphLaunch_v10000 gemm<float> gemm relu attention"
LAUNCH, GRAPH_LAUNCH, GEMM, SHORT_GEMM, RELU, ATTENTION = range(6)


def process_rows(pid, device):
    """Two kernels with a wait between them, a graph traced by its nodes, and one traced whole."""
    process = 1 << 48 | pid << 24
    thread, gpu = process | pid, (process, device)
    return {
        "CUPTI_ACTIVITY_KIND_RUNTIME": [
            (1000, 1100, thread, 1, LAUNCH),
            (1300, 1400, thread, 4, LAUNCH),
            (3000, 3100, thread, 5, GRAPH_LAUNCH),
            (3200, 3300, thread, 6, GRAPH_LAUNCH),
        ],
        "CUPTI_ACTIVITY_KIND_KERNEL": [
            (1200, 1900, *gpu, 7, 1, GEMM, SHORT_GEMM, None),
            (2000, 2100, *gpu, 9, 4, RELU, RELU, None),
            (3200, 3400, *gpu, 7, 5, GEMM, SHORT_GEMM, 21),
            (3400, 3450, *gpu, 7, 5, RELU, RELU, 22),
        ],
        "CUPTI_ACTIVITY_KIND_MEMCPY": [(5000, 5100, *gpu, 7, 8, 2, 64)],
        "CUPTI_ACTIVITY_KIND_MEMSET": [(5200, 5300, *gpu, 7, 9, 64)],
        "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": [(3500, 4500, *gpu, 7, 6, 2)],
        "CUPTI_ACTIVITY_KIND_CUDA_EVENT": [(*gpu, 7, 2, 1)],
        "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION": [(1250, 1260, process, 0, 9, 3, 1, 2)],
        "CUDA_GRAPH_NODE_EVENTS": [(2350, thread, 11, None), (2700, thread, 12, None)]
        + [(2900, thread, 21 + node, 11 + node) for node in range(2)],
        "NVTX_EVENTS": [
            (2200, 2800, thread, 59, f"layer of {pid}", None),
            (2300, 2400, thread, 59, None, ATTENTION),
            (900, 1150, thread, 59, "aten::mm, seq = 1, op_id = 4, sizes = [[2, 3]]", None),
            (800, 5400, thread, 60, "request", None),
            (2850, None, thread, 34, "captured", None),
        ],
    }


def write_export(path, processes=((100, 0),), without=()):
    """`without` names tables, and columns as TABLE.COLUMN."""
    rows = {
        "StringIds": list(enumerate(NAMES.split())),
        "TARGET_INFO_GPU": [(0, "Test GPU"), (5, "Unused GPU")],
        "TARGET_INFO_GPU_METRICS": [(1, 3, "SMs Active")],
        "GPU_METRICS": [(1000, 1, 3, 20), (3000, 1, 3, 95)],
    }
    for process in processes:
        for table, more in process_rows(*process).items():
            rows.setdefault(table, []).extend(more)
    path.unlink(missing_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        for table in rows.keys() - set(without):
            names = COLUMNS[table].split()
            kept = [index for index, name in enumerate(names) if f"{table}.{name}" not in without]
            database.execute(f"CREATE TABLE {table} ({', '.join(names[index] for index in kept)})")
            values = [[row[index] for index in kept] for row in rows[table]]
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(kept))})", values)
    return path.name
